# Participant rows by lme4::glmer, run strictly.
# packages: lme4
# uses: participants

strictly <- function() lme4::glmerControl(
  optimizer = "bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-9, maxfun = 1e5), calc.derivs = TRUE)

fit_participants_lme4 <- function(spec) {
  model <- binomial_model(spec)
  scaled <- conditioned(model)
  mixed <- participant_formula(model, scaled)
  fit <- lme4::glmer(mixed$formula, mixed$data, binomial(spec$link), control = strictly())
  package_values(model, scaled, lme4::fixef(fit), vcov(fit), lme4::VarCorr(fit), logLik(fit), expected = TRUE)
}

# The signal-detection formula. Sum contrasts give the first level, the diseased, +1.
signal_detection <- function(data, link) {
  data$status <- C(factor(data$truth, c(1, 0)), contr.sum)
  fit <- lme4::glmer(result ~ 1 + status + (1 + status | study), data, binomial(link), control = strictly())
  beta <- unname(lme4::fixef(fit))
  V <- as.matrix(vcov(fit))
  positive <- binomial(link)$linkinv(beta[1] + c(1, -1) * beta[2])
  list(bias = list(estimate = beta[1], se = sqrt(V[1, 1])),
       discrimination = list(estimate = beta[2], se = sqrt(V[2, 2])),
       cov = unname(V), cov_between = matrix(lme4::VarCorr(fit)$study, 2),
       tp = list(estimate = positive[1]), fn = list(estimate = 1 - positive[1]),
       fp = list(estimate = positive[2]), tn = list(estimate = 1 - positive[2]),
       llf = as.numeric(logLik(fit)))
}

# The mixed model as users write it, at lme4's defaults, with the seconds that glmer took.
timed_glmer <- function(data) {
  data$group <- factor(data$truth, c(1, 0))
  data$correct <- as.numeric(data$truth == data$result)
  means <- ave(data$age, data$study, data$truth)
  data$within <- (data$age - means) / 10
  data$across <- (means - mean(means)) / 10
  seconds <- system.time(fit <- lme4::glmer(
    correct ~ 0 + group + group:(within + across) + (0 + group | study), data, binomial))
  list(seconds = seconds[["elapsed"]], llf = as.numeric(logLik(fit)))
}
