# The bivariate model by GLMMadaptive, with 21-point adaptive quadrature.
# packages: GLMMadaptive
# uses: binomial

fit_glmmadaptive <- function(spec) {
  model <- binomial_model(spec)
  mixed <- mixed_formula(model)
  effects <- paste0(MARGINS, 1)[free_entries(model)[1, c(1, 3)]]
  bar <- if (spec$covariance == "diagonal" && length(effects) > 1) "||" else "|"
  random <- as.formula(paste("~ 0 +", paste(effects, collapse = " + "), bar, "cluster"))
  fit <- GLMMadaptive::mixed_model(
    reformulate(c("0", mixed$fixed), quote(cbind(y, n - y))), random, mixed$data, binomial(spec$link),
    control = list(nAGQ = 21, iter_EM = 0, tol1 = 1e-7, tol2 = 1e-8, tol3 = 1e-11, max_coef_value = 100))
  binomial_values(model, spec, GLMMadaptive::fixef(fit), vcov(fit, parm = "fixed-effects"),
                  gather_covariance(model, list(fit$D)), logLik(fit), exact = TRUE)
}
