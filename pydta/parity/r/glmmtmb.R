# The bivariate model by glmmTMB, whose Laplace approximation uses the observed information.
# packages: glmmTMB
# uses: binomial

fit_glmmtmb <- function(spec) {
  model <- binomial_model(spec)
  mixed <- mixed_formula(model)
  control <- glmmTMB::glmmTMBControl(optCtrl = list(iter.max = 1000, eval.max = 2000))
  fit <- glmmTMB::glmmTMB(mixed$formula, mixed$data, binomial(spec$link), control = control)
  # logLik() is NA when the Hessian is not positive definite, as it often is at a boundary.
  binomial_values(model, spec, glmmTMB::fixef(fit)$cond, vcov(fit)$cond,
                  gather_covariance(model, glmmTMB::VarCorr(fit)$cond), -fit$fit$objective)
}
