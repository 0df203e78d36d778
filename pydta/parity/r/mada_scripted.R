# What scripts take from mada beyond its manual, and a bootstrap of its area written out.
# packages: mada, mvmeta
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
  counts <- corrected(data)
  within <- with(counts, cbind(1 / TP + 1 / FN, 0, 1 / FP + 1 / TN))
  areas <- replicate(replicates, {
    y <- t(apply(within, 1, function(v) c(fit$coefficients) + drop(rnorm(2) %*% chol(fit$Psi + diag(v[-2])))))
    again <- mvmeta::mvmeta(y, within, method = "reml")
    slope <- sqrt(again$Psi[1, 1] / again$Psi[2, 2])
    mada::AUC(function(fpr) plogis(again$coefficients[1] + slope * (qlogis(fpr) - again$coefficients[2])))$AUC
  })
  limits <- function(x) unname(quantile(x, c(0.025, 0.975)))
  error <- apply(replicate(500, limits(sample(areas, replace = TRUE))), 1, sd)
  list(AUC_CI = limits(areas), mcse = list(AUC_CI = error))
}
