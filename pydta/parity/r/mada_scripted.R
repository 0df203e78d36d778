# What scripts take from mada beyond its manual, and a bootstrap of its area written out.
# packages: mada
# uses: mada_tools

residuals_of <- function(data, formula) {
  fit <- mada::reitsma(data, formula = as.formula(formula), control = TIGHT)
  list(residuals = unname(fit$residuals), fitted = unname(fit$fitted.values))
}

ignored_arguments <- function(data) {
  fit <- mada::reitsma(cbind(TP, FN, FP, TN) ~ 1, data = data, control = TIGHT)
  list(estimates = unname(summary(fit, correction = 1)$coefficients[, 1]),
       sens = mada::madad(data, studlab = seq_len(nrow(data)))$sens$sens)
}

area_bootstrap <- function(data, replicates = 1000) {
  fit <- mada::reitsma(data)
  sizes <- cbind(data$TP + data$FN, data$FP + data$TN)
  areas <- replicate(replicates, {
    logits <- sweep(matrix(rnorm(length(sizes)), ncol = 2) %*% chol(fit$Psi), 2, c(fit$coefficients), "+")
    positive <- matrix(rbinom(length(sizes), sizes, plogis(logits)), ncol = 2)
    counts <- stats::setNames(data.frame(positive, sizes - positive), c("TP", "FP", "FN", "TN"))
    mada::AUC(mada::reitsma(counts))$AUC
  })
  limits <- function(x) unname(quantile(x, c(0.025, 0.975)))
  error <- apply(replicate(500, limits(sample(areas, replace = TRUE))), 1, sd)
  list(CI = limits(areas), mcse = list(CI = error))
}

other_columns <- function(data) {
  found <- mada::madad(transform(data, ndis = TN + FP, sens = 0.5, N = 1), correction.control = "single")
  list(correction = unname(found$correction), sens = found$sens$sens)
}
