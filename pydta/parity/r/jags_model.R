# One JAGS model for every mixed model: linear predictors whose designs are data, under a likelihood.
# packages: rjags
# uses: intervals
#
# A problem is a list. Predictor r is X[r, ] b + Z[r, ] v, where effect a is drawn afresh for each
# value of unit[, a]. Each b is normal with `centre` and `width`, and each effect's SD is half-normal
# with `scale`; effects with one value of `same` share theirs. `linked` marks the correlations below
# the diagonal, which come from a vine of beta distributions and so are LKJ(`lkj`). `likelihood` is
# JAGS code in eta and b, and `data`, `starts` and `monitored` are its own.
#
# If `home` gives each effect's intercept, the effects are centred on those. That suits a likelihood
# which JAGS's glm module cannot update in blocks.

JAGS_MODEL <- "model {
  for (j in 1:P) { b[j] ~ dnorm(centre[j], 1 / width[j]^2) }
  for (a in 1:S) { own[a] ~ dnorm(0, 1 / scale[a]^2) T(0, ) }
  for (m in 1:V) { vine[m] ~ dbeta(shape[m], shape[m]) }
  for (a in 1:Q) {
    left[a, 1] <- 1
    for (m in 1:M) {
      partial[a, m] <- is_partner[a, m] * (2 * vine[partner_vine[a, m]] - 1)
      below[a, m] <- own[same[a]] * partial[a, m] * sqrt(left[a, m])
      left[a, m + 1] <- left[a, m] * (1 - partial[a, m]^2)
    }
    pivot[a] <- own[same[a]] * sqrt(left[a, M + 1])
  }
  u[K + 1] <- 0
  for (k in 1:K) {
    for (m in 1:M) { earlier[k, m] <- below[effect[k], m] * u[partner[k, m]] }
    %s
  }
  for (t in 1:NX) { fixed[t] <- x[t] * b[x_column[t]] }
  for (t in 1:NZ) { random[t] <- z[t] * v[z_draw[t]] }
  for (r in 1:R) { eta[r] <- sum(fixed[x_from[r]:x_to[r]]) + sum(random[z_from[r]:z_to[r]]) }
  %s
}"
STANDARD_EFFECTS <- "u[k] ~ dnorm(0, 1)
    v[k] <- sum(earlier[k, ]) + pivot[effect[k]] * u[k]"
CENTRED_EFFECTS <- "expected[k] <- b[home[effect[k]]] + sum(earlier[k, ])
    v[k] ~ dnorm(expected[k], 1 / pivot[effect[k]]^2)
    u[k] <- (v[k] - expected[k]) / pivot[effect[k]]"
KEPT_DRAWS <- 8000

# A matrix's entries row by row, without its zeros. Every row keeps at least one.
row_entries <- function(M) {
  kept <- M != 0
  kept[rowSums(kept) == 0, 1] <- TRUE
  at <- which(t(kept), arr.ind = TRUE)[, 2:1, drop = FALSE]
  ends <- cumsum(rowSums(kept))
  list(at = at, value = M[at], from = c(1, head(ends, -1) + 1), to = ends)
}

jags_data <- function(problem) with(problem, {
  Q <- ncol(Z)
  if (!is.null(problem$home)) X[, home] <- 0
  fixed <- row_entries(X)
  random <- row_entries(Z)
  draws <- do.call(rbind, lapply(1:Q, function(a) cbind(a, unique(unit[, a]))))
  draw_of <- function(a, own) match(paste(a, own), paste(draws[, 1], draws[, 2]), nrow(draws) + 1)
  M <- max(rowSums(linked), 1)
  partners <- matrix(vapply(1:Q, function(a) c(which(linked[a, ]), numeric(M))[1:M], numeric(M)), Q, byrow = TRUE)
  vines <- replace(0 * linked, linked, seq_len(sum(linked)))
  same <- if (is.null(problem$same)) 1:Q else same
  c(problem$data, if (!is.null(problem$home)) list(home = home), list(
    P = ncol(X), centre = centre, width = width, Q = Q, S = max(same), same = same, scale = scale[!duplicated(same)],
    V = max(sum(linked), 1), shape = if (any(linked)) lkj + (colSums(linked)[col(linked)[linked]] - 1) / 2 else 1,
    M = M, is_partner = 1 * (partners > 0), partner_vine = matrix(pmax(vines[cbind(1:Q, c(pmax(partners, 1)))], 1), Q),
    K = nrow(draws), effect = draws[, 1], partner = matrix(draw_of(partners[draws[, 1], ], draws[, 2]), nrow(draws)),
    R = nrow(X), NX = length(fixed$value), x = fixed$value, x_column = fixed$at[, 2], x_from = fixed$from, x_to = fixed$to,
    NZ = length(random$value), z = random$value, z_draw = draw_of(random$at[, 2], unit[random$at]),
    z_from = random$from, z_to = random$to))
})

# Draws as columns: `b`, the `sd` of the effects, and their `root`, `correlation` and `covariance`
# with each matrix as a vector. `x` has the medians of b, and the covariance at those of its parts.
jags_draws <- function(problem, iterations, chains = 2) {
  data <- jags_data(problem)
  rjags::load.module("glm", quiet = TRUE)
  starts <- lapply(seq_len(chains), function(chain) modifyList(list(
    .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain, own = data$scale * chain / 4, b = data$centre), as.list(problem$starts)))
  code <- sprintf(JAGS_MODEL, if (is.null(problem$home)) STANDARD_EFFECTS else CENTRED_EFFECTS, problem$likelihood)
  warm <- min(iterations / 10, 1000)
  sampler <- rjags::jags.model(textConnection(code), data, starts, chains, warm, quiet = TRUE)
  update(sampler, warm, progress.bar = "none")
  found <- rjags::jags.samples(sampler, c("b", "below", "pivot", problem$monitored), iterations,
                               thin = max(floor(chains * iterations / KEPT_DRAWS), 1), progress.bar = "none")
  b <- matrix(found$b, data$P)
  Q <- data$Q
  root <- array(0, c(Q, Q, ncol(b)))
  below <- array(found$below, c(Q, data$M, ncol(b)))
  for (a in which(colSums(problem$Z != 0) > 0)) {
    root[a, a, ] <- matrix(found$pivot, Q)[a, ]
    root[a, which(problem$linked[a, ]), ] <- below[a, seq_len(sum(problem$linked[a, ])), ]
  }
  pairs <- expand.grid(a = 1:Q, c = 1:Q)
  covariance <- t(mapply(function(a, c) colSums(matrix(root[a, , ] * root[c, , ], Q)), pairs$a, pairs$c))
  sd <- sqrt(covariance[pairs$a == pairs$c, , drop = FALSE])
  correlation <- covariance / pmax(sd[pairs$a, , drop = FALSE] * sd[pairs$c, , drop = FALSE], 1e-300)
  middle <- function(draws) apply(draws, 1, median)
  list(b = b, sd = sd, root = root, correlation = correlation, covariance = covariance, linked = problem$linked,
       middle_b = middle(b), middle_covariance = middle(sd)[pairs$a] * middle(sd)[pairs$c] * middle(correlation),
       more = lapply(found[problem$monitored], matrix, ncol = ncol(b)))
}

# The draws as a fit for intervals.R. `back` takes the leading b to the coefficients.
jags_fit <- function(found, back, effective) {
  P <- nrow(back)
  own <- seq_len(ncol(back))
  list(p = P, effective = effective, llf = NaN, draws = rbind(back %*% found$b[own, , drop = FALSE], found$covariance),
       x = c(back %*% found$middle_b[own], found$middle_covariance),
       coefficients = function(points) unname(head(points, P)), between = function(points) tail(points, -P))
}

# The standard deviations and correlations, under the names that pydta gives them.
variation_numbers <- function(found, fit, method, effects) {
  numbers <- list()
  for (a in which(rowSums(found$sd) > 0)) {
    numbers[[sprintf("sd(%s)", effects[a])]] <- percentiles(fit, method, found$sd[a, ])
    for (c in which(found$linked[a, ])) {
      numbers[[sprintf("cor(%s, %s)", effects[c], effects[a])]] <-
        percentiles(fit, method, found$correlation[(c - 1) * length(effects) + a, ])
    }
  }
  numbers
}

# One part of each estimate, such as its "se", with the Monte Carlo errors.
each_part <- function(estimates, name) {
  c(lapply(estimates, `[[`, name), list(mcse = lapply(estimates, function(each) each$mcse[[name]])))
}

# The matrix that takes the coefficients of standardised columns to those of `X`, whose first
# column is constant.
unstandardise <- function(X, weight) {
  X <- X / X[which.max(weight), 1]
  back <- diag(ncol(X))
  for (j in seq_len(ncol(X))[-1]) {
    average <- weighted.mean(X[, j], weight)
    back[c(j, 1), j] <- c(1, -average) / sqrt(weighted.mean((X[, j] - average)^2, weight))
  }
  back
}

below_in_blocks <- function(block) outer(block, block, "==") & lower.tri(diag(length(block)))
