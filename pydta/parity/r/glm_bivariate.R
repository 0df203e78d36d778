# The bivariate model without random effects, by stats::glm.
# uses: binomial

fit_glm <- function(spec) {
  model <- binomial_model(spec)
  mixed <- mixed_formula(model)
  fit <- glm(mixed$formula, binomial(spec$link), mixed$data, control = list(epsilon = 1e-13, maxit = 100))
  binomial_values(model, spec, coef(fit), vcov(fit), matrix(0, model$blocks, 3), logLik(fit))
}
