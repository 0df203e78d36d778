# glmer at its defaults, on many reviews.
# packages: lme4
# uses: repeated

fits <- function(data) {
  each_review(data, function(review) {
    fit <- lme4::glmer(bivariate_formula, two_rows_a_study(review), binomial)
    list(mean = lme4::fixef(fit), v = as.matrix(vcov(fit)),
         converged = fit@optinfo$conv$opt == 0, boundary = lme4::isSingular(fit))
  })
}
