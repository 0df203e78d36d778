# Maximises the likelihood of thresholds.R, and works out what pydta prints from that fit.
# uses: thresholds, maximum, thresholds_measures

# Minus Laplace's log-likelihood, less a plane that touches what quadrature adds to it.
tilted_laplace <- function(model, height = 0, slope = 0, at = 0, size = 0) {
  modes <- 0
  last <- NULL
  both <- function(x) {
    if (identical(x, last$x)) return(last)
    steps <- diag(2e-5, length(x))
    modes <<- study_modes(model, cbind(x), modes)$u
    values <- study_modes(model, cbind(x, x + steps, x - steps), modes)$laplace
    up <- 1 + seq_along(x)
    last <<- list(x = x + 0, value = -values[1] - height - sum(slope * (x - at)), gradient = (values[up + length(x)] - values[up]) / 4e-5 - slope)
  }
  objective <- function(x) tryCatch(both(x)$value, error = function(e) {
    modes <<- 0
    Inf
  })
  list(objective = objective, gradient = function(x) both(x)$gradient, exact = TRUE, size = size)
}

# Lines through the transformed shares give the coefficients, and each effect starts with this `sd`.
threshold_start <- function(model, sd) {
  beta <- numeric(model$p)
  ordinal <- model$transform == "ordinal"
  gaps <- length(model$levels) - 1
  for (group in 1:2) {
    w <- model$law$q((model$below[, group] + 0.5) / (model$total[, group] + 1))
    cut <- c(cuts_of(model, cbind(0 * beta), model$tables$threshold, group))
    scale <- model$units[group]
    if (ordinal && gaps) {
      step <- max(coef(lm(w ~ cut))[[2]], 0.1)
      beta[model$means + (group - 1) * gaps + seq_len(gaps)] <- log(step)
      cut <- cut * step
    } else if (!ordinal) beta[model$means + group] <- log(scale)
    beta[seq(group, model$means, 2)] <- lm.wfit(model$X[model$tables$study, , drop = FALSE], cut - scale * w, 1 * (model$total[, group] > 0))$coefficients
  }
  threshold_params(model, beta, diag((model$units * sd * rep(c(1, 0.25), c(2 * model$spreads$count, 2)))[seq_len(model$effects)]^2))
}

threshold_params <- function(model, beta, Sigma) {
  means <- seq_len(model$means)
  units <- model$units[seq_len(model$effects)]
  Sigma <- Sigma / outer(units, units)
  root <- with(eigen(Sigma, symmetric = TRUE), vectors %*% (sqrt(pmax(values, 0)) * t(vectors)))
  c(solve(model$basis, beta[means]), beta[-means], if (model$linked) linked_params(Sigma) else root[model$pairs])
}

linked_params <- function(Sigma) {
  sd <- sqrt(diag(Sigma))
  correlations <- c(Sigma[1, 2] / (sd[1] * sd[2]), (Sigma[1, 3] + Sigma[2, 4]) / sum(sd[1:2] * sd[3:4]))
  c(sqrt(sd), asin(pmax(pmin(replace(correlations, is.na(correlations), 0), 1), -1)))
}

# Quadrature adds little to Laplace's value, so the search follows that addition by its tangent plane.
# Profiles fall from the estimate under a rule of `limit_nodes`.
threshold_maximum <- function(model, starts, nodes, limit_nodes) {
  few <- min(tabulate(model$spreads$of_study)) < 10
  f <- tilted_laplace(model)
  x <- best_of(starts, f$objective, f$gradient)$par
  positive <- function(x) threshold_params(model, c(coefficients_of(model, cbind(x))), between_of(model, x))
  slope <- 0
  for (round in seq_len(if (nodes > 1) 8 else 0)) {
    before <- x <- positive(x)
    modes <- study_modes(model, cbind(x))$u
    gain <- function(x) quadrature_gain(model, x, nodes, modes)
    height <- gain(x)
    slope <- forward_slope(gain, x, height)
    f <- tilted_laplace(model, height, slope, x)
    x <- best_of(list(x), f$objective, f$gradient)$par
    if (max(abs(x - before)) < 2e-4) break
  }
  x <- positive(x)
  H <- hessian_of(f, x)
  if (nodes > 1) H <- H - second_differences(function(x) quadrature_gain(model, x, min(nodes, if (model$q > 2) 4 else 7), modes), x)
  gain <- function(x, nodes) quadrature_gain(model, positive(x), nodes)
  height <- gain(x, nodes)
  f <- tilted_laplace(model, height, slope, x)
  offset <- height - gain(x, limit_nodes)
  # A free cut point that the data do not place has no information, and gets a huge variance.
  ridge <- 1e-7 * (seq_along(x) <= model$p & abs(diag(H)) < 1e-5)
  fit <- c(f, list(x = x, C = inverse_information(H + diag(ridge), model$p), llf = -f$objective(x), varies = nrow(model$pairs) > 0, limits = new.env(), tilt = slope))
  if (nodes > 1) fit$likelihood <- function(at) {
    there <- gain(at, limit_nodes)
    # With few studies a limit lies far from the estimate, and the plane has turned.
    turned <- if (few && model$q == 2) forward_slope(function(x) gain(x, limit_nodes), at, there) else slope
    tilted_laplace(model, there + offset, turned, at, 1)
  }
  fit$common <- 0 * H
  fit$common[seq_len(model$p), seq_len(model$p)] <- steady_inverse(common_information(model, x), 1e-10)
  if (fit$varies && few) fit$starts <- list(replace(threshold_start(model, 1.5), seq_len(model$p), x[seq_len(model$p)]))
  c(fit, list(full = fit))
}

# The Laplace fit with free tails in each group, each under a normal penalty with an SD of 1.
free_tails_fit <- function(model, fit) {
  wide <- modifyList(model, list(free_tails = TRUE, p = model$p + 4))
  precision <- rep(c(0, 1, 0), c(model$p, 4, model$size))
  plain <- tilted_laplace(wide)
  f <- modifyList(plain, list(objective = function(x) plain$objective(x) + sum(precision * x^2) / 2,
                              gradient = function(x) plain$gradient(x) + precision * x))
  widened <- function(x) append(x, numeric(4), model$p)
  x <- best_of(list(widened(fit$x + 0.05 * (abs(fit$x) < 1e-3))), f$objective, f$gradient)$par
  fixed <- seq_len(wide$p)
  common <- matrix(0, length(x), length(x))
  common[fixed, fixed] <- steady_inverse(common_information(wide, x) + diag(precision[fixed]), 1e-10)
  found <- c(f, list(x = x, C = inverse_information(hessian_of(f, x), wide$p), llf = -f$objective(x), common = common,
                     varies = fit$varies, starts = lapply(fit$starts, widened), limits = new.env()))
  c(found, list(full = found))
}

# The estimate for new counts, drawn at a fit. What quadrature adds is taken to have the fit's slope.
refit_to_new_counts <- function(model, fit) {
  beta <- coefficients_of(model, cbind(fit$x))
  effects <- matrix(rnorm(model$k * model$q), model$k)
  eta <- Map(function(centre, A) centre + rowSums(effects * A), centres_of(model, beta, model$X), study_loadings(model, cbind(fit$x)))
  cuts <- table_cuts(model, beta)
  cells <- cbind(model$cells, p = c(cell_terms(model, cuts, rbind(eta[[1]], eta[[2]]), rbind(eta[[3]], eta[[4]]), FALSE)$p))
  model$cells$y <- unlist(lapply(split(cells, cells$series), function(own) rmultinom(1, own$n[1], own$p)), use.names = FALSE)
  nearest_maximum(tilted_laplace(model, 0, fit$tilt, fit$x), fit$x + 0.1 * (abs(fit$x) < 1e-3 & seq_along(fit$x) > model$p))
}

forward_slope <- function(f, x, height) vapply(seq_along(x), function(i) f(replace(x, i, x[i] + 1e-5)) - height, 0) / 1e-5

second_differences <- function(f, x, h = 1e-3) {
  moved <- function(i, by = h) f(x + by * tabulate(i, length(x)))
  centre <- f(x)
  up <- vapply(seq_along(x), moved, 0)
  H <- diag(up + vapply(seq_along(x), moved, 0, -h) - 2 * centre, length(x))
  for (i in seq_along(x)) for (j in seq_len(i - 1)) H[i, j] <- H[j, i] <- moved(c(i, j)) - up[i] - up[j] + centre
  H / h^2
}

# The grid of a few nodes turns with the root of the covariance, so `units` sets that root as pydta does.
fit_thresholds <- function(spec, nodes, limit_nodes, units, start, shown = NULL) {
  spec$X <- as.matrix(spec$X)
  model <- threshold_model(spec, unlist(units))
  if (!nrow(model$pairs)) nodes <- 1
  values <- function(fit) {
    J <- coefficients_of(model, diag(length(fit$x)))
    V <- J %*% fit$C %*% t(J)
    list(params = c(J %*% fit$x), bse = sqrt(diag(V)), cov_params = V, cov_re = between_of(model, fit$x), llf = fit$llf)
  }
  best <- threshold_maximum(model, lapply(if (min(tabulate(model$spreads$of_study)) < 10) c(1, 0.3) else 1, threshold_start, model = model), nodes, limit_nodes)
  answer <- values(best)
  given <- threshold_params(model, unlist(start$params), start$between)
  if (max(abs(given - best$x)) > 1e-3) {
    again <- threshold_maximum(model, list(given), nodes, limit_nodes)
    if (max(abs(again$x - best$x)) > 1e-3) answer$restarted <- values(again)
    if (again$llf > best$llf + 1e-7) best <- again
  }
  if (isTRUE(shown$ci != "profile") && model$transform != "ordinal") best$wider <- free_tails_fit(model, best)
  if (identical(shown$ci, "bootstrap")) best$bootstrap <- with_bootstrap(list(x = best$x, refit = function(x) refit_to_new_counts(model, best)), shown)[c("draws", "effective")]
  if (!is.null(shown)) answer$printed <- threshold_numbers(model, best, values(best), shown)
  answer[names(answer) != "cov_params"]
}
