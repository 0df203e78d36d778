# mada's reitsma at its defaults, on many reviews, turned to the specificity scale.
# packages: mada
# uses: repeated

fits <- function(data) {
  each_review(data, function(review) {
    fit <- mada::reitsma(review)
    flip <- c(1, -1)
    list(mean = c(coef(fit)) * flip, v = vcov(fit) * outer(flip, flip),
         converged = isTRUE(fit$converged), boundary = min(eigen(fit$Psi)$values) < 1e-6)
  })
}
