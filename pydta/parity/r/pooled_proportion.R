# x events out of n, pooled on the logit scale by glm, lme4, meta and direct integration.
# packages: lme4, meta, metafor
# uses: direct

by_glm <- function(data, level) {
  x <- data$x
  n <- data$n
  if (sum(x) %in% c(0, sum(n))) {
    return(list(closed = list(exact_limits = c(binom.test(sum(x), sum(n), conf.level = level)$conf.int))))
  }
  fit <- glm(cbind(x, n - x) ~ 1, binomial, control = list(epsilon = 1e-14, maxit = 100))
  # glm takes its standard errors from the step before the last, so start it again at the answer.
  fit <- update(fit, start = coef(fit))
  closed <- list(common = unname(coef(fit)), se_common = sqrt(c(vcov(fit))))
  if (length(x) > 1) closed$q_likelihood_ratio <- deviance(fit)
  mixed <- x > 0 & x < n
  if (sum(mixed) > 1) closed$q <- metafor::rma(measure = "PLO", xi = x[mixed], ni = n[mixed], method = "EE")$QE
  list(closed = closed)
}

intercept_glmer <- function(data, nodes, ...) {
  data$study <- factor(seq_len(nrow(data)))
  lme4::glmer(cbind(x, n - x) ~ (1 | study), data, binomial, nAGQ = nodes, ..., control = lme4::glmerControl(
    optimizer = "bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-9),
    check.response.not.const = "ignore", calc.derivs = TRUE))
}

# With more than one node, lme4 measures its likelihood from the saturated model.
full_loglik <- function(deviance, data, nodes) {
  -deviance / 2 + if (nodes > 1) sum(dbinom(data$x, data$n, data$x / data$n, log = TRUE)) else 0
}

by_lme4 <- function(data, nodes) {
  fit <- intercept_glmer(data, nodes)
  tau2 <- lme4::VarCorr(fit)$study[1]
  p <- unname(fitted(fit))
  list(random = list(random = unname(lme4::fixef(fit)), se_random = sqrt(vcov(fit)[1, 1]), tau2 = tau2,
                     random_weights = prop.table(1 / (tau2 + 1 / (data$n * p * (1 - p))))),
       llf = full_loglik(-2 * as.numeric(logLik(fit)), data, nodes))
}

# meta at its defaults, which integrate on 7 nodes.
by_metaprop <- function(data, level) {
  fit <- meta::metaprop(data$x, data$n, level.ma = level, level.predict = level, method.predict = "HTS")
  deviance <- intercept_glmer(data, 7, devFunOnly = TRUE)(c(fit$tau, fit$TE.random))
  list(random = list(random = fit$TE.random, se_random = fit$seTE.random, tau2 = fit$tau2,
                     limits = c(fit$lower.random, fit$upper.random),
                     predicted_proportions = if (nrow(data) > 2) plogis(c(fit$lower.predict, fit$upper.predict))),
       llf = full_loglik(deviance, data, 7))
}

# The bivariate likelihood, with nobody in the second margin.
by_integration <- function(data, nodes, start) {
  tables <- data.frame(TP = data$x, FN = data$n - data$x, FP = 0, TN = 0, pair = seq_len(nrow(data)), block = 1)
  spec <- list(data = tables, terms = list(sens = list("1"), spec = list("1")), link = "logit",
               covariance = "diagonal", level = 0.95)
  fit <- fit_direct(spec, nodes, start = list(beta = list(`sens|(Intercept)` = start[1]), Sigma = cbind(start[2], 0, 0)))
  list(random = list(random = fit$beta[[1]], se_random = fit$se[[1]], tau2 = fit$Sigma[1, 1]), llf = fit$llf)
}
