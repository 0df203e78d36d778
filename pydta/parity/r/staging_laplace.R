# Laplace's approximation to the multinomial likelihood, in base R.
# uses: staging_direct, design

laplace_one <- function(g, par) {
  fixed <- seq_len(ncol(g$x))
  loadings <- Reduce(`+`, Map(`*`, g$loadings, par[-fixed]), matrix(0, length(g$y), g$q))
  peak <- peak_of(g, drop(g$x %*% par[fixed]), loadings, g$last$u)
  g$last$u <- peak$u
  g$constant + peak$value + log(det(peak$root))
}

laplace_value <- function(integrals, par) sum(vapply(integrals, laplace_one, 0, par))

laplace_at <- function(spec, model, params, between) {
  sum(unlist(each_piece(spec, model, params, between, function(integrals, par, ...) laplace_value(integrals, par))))
}

# Central differences of each integral, in the parameters that reach it.
laplace_slope <- function(integrals, par) Reduce(`+`, lapply(integrals, function(g) {
  if (!length(g$reached)) return(0 * par)
  slope <- differences(function(x) laplace_one(g, replace(par, g$reached, x)), par[g$reached], 2e-5)
  replace(0 * par, g$reached, slope)
}))

laplace_moments <- function(integrals, par, step = 4e-4) {
  information <- diag(0, length(par))
  for (g in integrals) {
    centre <- laplace_one(g, par)
    bend <- function(which) {
      move <- replace(0 * par, which, step)
      (2 * centre - laplace_one(g, par + move) - laplace_one(g, par - move)) / step^2
    }
    own <- diag(replace(0 * par, g$reached, vapply(g$reached, bend, 0)), length(par))
    for (i in g$reached) for (j in g$reached[g$reached < i]) {
      own[i, j] <- own[j, i] <- (bend(c(i, j)) - own[i, i] - own[j, j]) / 2
    }
    information <- information + own
  }
  list(llf = laplace_value(integrals, par), information = information)
}

# Newton's method. It starts beside a maximum, so one curvature serves for several steps.
laplace_climb <- function(integrals, par) {
  at <- laplace_moments(integrals, par)
  inverse <- steady_inverse(at$information)
  for (iteration in 1:200) {
    step <- drop(inverse %*% laplace_slope(integrals, par))
    step <- step / max(1, abs(step))
    while ((llf <- laplace_value(integrals, par + step)) < at$llf - 1e-10) step <- step / 2
    par <- par + step
    if (llf < at$llf + 1e-12) break
    at$llf <- llf
    if (iteration %% 8 == 0) inverse <- steady_inverse(laplace_moments(integrals, par)$information)
  }
  c(list(par = par), laplace_moments(integrals, par))
}

fit_laplace <- function(spec, params, between) climb_pieces(spec, params, between, laplace_climb, laplace_moments)
