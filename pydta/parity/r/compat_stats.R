# The regression and tests of R's stats package.

regression <- function(data) {
  fit <- lm(log(TP * TN / FP / FN) ~ I(1 / sqrt(TP + FN)) + test, data, weights = TP + FN)
  told <- summary(fit)
  list(table = unname(told$coefficients), limits = unname(confint(fit, level = 0.9)), residuals = unname(fit$residuals),
       told = lapply(told[c("sigma", "r.squared", "adj.r.squared", "fstatistic")], unname))
}

correlation <- function(data, rows, method) {
  found <- with(data[seq_len(rows), ], cor.test(TP / (TP + FN), FP / (FP + TN), method = method))
  lapply(found[intersect(c("estimate", "statistic", "p.value", "conf.int"), names(found))], function(x) c(unname(x)))
}

proportion <- function(x, n) lapply(binom.test(x, n, 0.4, conf.level = 0.9)[c("p.value", "conf.int")], c)

independence <- function(data, rows) {
  lapply(chisq.test(cbind(data$TP, data$FN)[seq_len(rows), ])[c("statistic", "parameter", "p.value")], unname)
}

logistic <- function(data, formula) {
  data$grade <- factor(seq_len(nrow(data)) %% 3, ordered = TRUE)
  data$large <- ifelse(data$TP > stats::median(data$TP), "yes", "no")
  fit <- glm(as.formula(formula), binomial, transform(data, large = factor(large)), control = list(epsilon = 1e-14, maxit = 100))
  told <- summary(fit)
  new <- transform(data[1:3, ], age = c(30, NA, 70))
  list(table = unname(told$coefficients), names = rownames(told$coefficients), fitted = unname(fitted(fit)),
       fit = fit[c("deviance", "null.deviance", "aic", "df.residual", "df.null")], logits = unname(predict(fit)),
       new = unname(predict(fit, new, type = "response")))
}

score <- function(x, n, ...) {
  found <- prop.test(unlist(x), unlist(n)[seq_along(x)], conf.level = 0.9, ...)
  lapply(Filter(length, found[c("statistic", "parameter", "p.value", "estimate", "conf.int")]), function(x) c(unname(x)))
}
