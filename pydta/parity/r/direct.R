# Maximises the likelihood of binomial.R, from neutral starts and from pydta's estimate.
# uses: binomial

# `nodes` is 0 for the exact integral, 1 for Laplace's approximation, or a Gauss-Hermite count.
fit_direct <- function(spec, nodes, expected = FALSE, start = NULL) {
  model <- binomial_model(spec)
  free <- free_entries(model)
  p <- sum(model$free)
  if (!p) return(binomial_values(model, spec, numeric(), matrix(0, 0, 0), 0 * free, 0))
  X <- model$X[, model$free, drop = FALSE]
  # The search runs on orthogonal columns, so that a covariate such as the year is harmless.
  basis <- solve(qr.R(qr(X))) * sqrt(nrow(X) / 2)
  beta_of <- function(x) drop(basis %*% x[1:p])
  L_of <- function(x) replace(0 * free, free, x[-(1:p)])

  crude <- make.link(spec$link)$linkfun((model$rows$y + 0.5) / (model$rows$n + 1))
  starts <- lapply(neutral_starts(model), function(L) c(qr.solve(X %*% basis, crude), L))
  given <- unlist(start$beta)[colnames(X)]
  if (length(given) == p && all(is.finite(given))) {
    starts <- c(list(c(solve(basis, given), to_cholesky(start$Sigma)[free])), starts)
  }

  rule <- if (nodes > 1) hermite_rule(nodes)
  last <- NULL
  loglik <- function(x) {
    if (!identical(x, last$x)) last <<- list(x = x + 0, value = binomial_loglik(
      model, beta_of(x), L_of(x), rule, expected, score = nodes == 0))
    last$value
  }
  objective <- function(x) tryCatch(-as.numeric(loglik(x)), error = function(e) Inf)
  gradient <- function(x) {
    if (nodes > 0) return(drop(differences(objective, x, 2e-5)))
    value <- loglik(x)
    -c(crossprod(basis, attr(value, "beta")), attr(value, "L")[free])
  }
  if (nodes == 0) rule <- converged_rule(model, beta_of(starts[[1]]), L_of(starts[[1]]))
  x <- best_of(starts, objective, gradient)$par
  if (nodes == 0 && length(converged_rule(model, beta_of(x), L_of(x))$z) > length(rule$z)) {
    rule <- converged_rule(model, beta_of(x), L_of(x))
    last <- NULL
    x <- best_of(list(x), objective, gradient)$par
  }

  # At a first variance of zero, L21 and L22 are interchangeable. Only with the second variance in
  # L21 can the covariance move, as it can for data however near, and so count as estimated.
  L <- L_of(x)
  turn <- free[, 2] & abs(L[, 1]) < 1e-4
  L[turn, ] <- cbind(0, sqrt(L[, 2]^2 + L[, 3]^2), 0)[turn, ]
  x[-(1:p)] <- L[free]
  # Differences of differences need longer steps, or rounding swamps a weak curvature.
  # Richardson's extrapolation then removes their error, which matters beside a tiny variance.
  rough <- function(h) differences(function(x) drop(differences(objective, x, h / 2)), x, h)
  H <- if (nodes == 0) differences(gradient, x, 5e-4) else (4 * rough(1e-3) - rough(2e-3)) / 3
  V <- basis %*% solve(profile_information((H + t(H)) / 2, p)) %*% t(basis)
  values <- binomial_values(model, spec, beta_of(x), V, from_cholesky(L_of(x)), NULL)
  values$llf <- -objective(x)
  values
}

# Information on the first p parameters, allowing for the rest. At a zero variance some directions
# of the Cholesky factor leave the model unchanged; they carry no information and are left out.
profile_information <- function(H, p) {
  if (nrow(H) == p) return(H)
  rest <- eigen(H[-(1:p), -(1:p), drop = FALSE], symmetric = TRUE)
  keep <- rest$values > 1e-5
  cross <- H[1:p, -(1:p), drop = FALSE] %*% rest$vectors[, keep, drop = FALSE]
  H[1:p, 1:p] - cross %*% (t(cross) / rest$values[keep])
}
