# Participant rows by glmmTMB.
# packages: glmmTMB
# uses: participants

fit_participants_glmmtmb <- function(spec) {
  model <- binomial_model(spec)
  scaled <- conditioned(model)
  mixed <- participant_formula(model, scaled)
  control <- glmmTMB::glmmTMBControl(optCtrl = list(iter.max = 1000, eval.max = 2000))
  fit <- glmmTMB::glmmTMB(mixed$formula, mixed$data, binomial(spec$link), control = control)
  package_values(model, scaled, glmmTMB::fixef(fit)$cond, vcov(fit)$cond,
                 glmmTMB::VarCorr(fit)$cond, -fit$fit$objective, expected = FALSE)
}
