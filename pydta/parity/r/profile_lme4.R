# Profile-likelihood limits of the two means, from glmer's own Laplace deviance.
# packages: lme4
# uses: repeated

limits <- function(data, ci, level = 0.95, nagq = 1) {
  control <- lme4::glmerControl(optimizer = "bobyqa", tolPwrss = 1e-13)
  long <- two_rows_a_study(data)
  fit <- lme4::glmer(bivariate_formula, long, binomial, control = control)
  deviance <- lme4::glmer(bivariate_formula, long, binomial, control = control, devFunOnly = TRUE)
  top <- c(lme4::getME(fit, "theta"), lme4::fixef(fit))
  lowest <- function(objective, starts) {
    min(sapply(starts, function(start) nlminb(start, objective, control = list(rel.tol = 1e-13))$objective))
  }
  best <- lowest(deviance, list(top))
  rise <- qchisq(level, 1) * if (ci == "adjusted") nrow(data) / (nrow(data) - 1) else 1
  ends <- function(margin) {
    at <- 3 + margin
    excess <- function(value) {
      starts <- list(top[-at], c(1, 0, 1, top[-at][4]))
      lowest(function(free) deviance(append(free, value, at - 1)), starts) - best - rise
    }
    reach <- 4 * sqrt(vcov(fit)[margin, margin])
    root <- function(side) plogis(uniroot(excess, top[at] + side * c(0.2, 1) * reach, tol = 1e-7)$root)
    list(lower = root(-1), upper = root(1))
  }
  list(sensitivity = ends(1), specificity = ends(2))
}
