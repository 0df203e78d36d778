# glmmTMB at its defaults, on many reviews.
# packages: glmmTMB
# uses: repeated

fits <- function(data) {
  each_review(data, function(review) {
    fit <- glmmTMB::glmmTMB(bivariate_formula, two_rows_a_study(review), binomial)
    sigma <- glmmTMB::VarCorr(fit)$cond$study
    list(mean = glmmTMB::fixef(fit)$cond, v = vcov(fit)$cond,
         converged = fit$fit$convergence == 0, boundary = min(eigen(sigma)$values) < 1e-6)
  })
}
