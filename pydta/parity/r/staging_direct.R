# The multinomial likelihood by direct integration, in base R.
# uses: staging, profile
#
# The logits are X beta + F u, with u standard normal and F linear in its parameters. The score
# and the information are moments over the same points as the likelihood (Louis's identity).

# The tendencies have a symmetric root, and each stage one standard deviation.
shared_basis <- function(piece, logits, between) {
  effects <- shared_effects(piece, logits)
  W <- cbind(effects$tendencies, effects$own)
  count <- ncol(effects$tendencies)
  pairs <- which(lower.tri(diag(count), diag = TRUE), arr.ind = TRUE)
  unit <- function(rows, columns) replace(diag(0, ncol(W)), cbind(rows, columns), 1)
  elements <- c(lapply(seq_len(nrow(pairs)), function(i) unit(pairs[i, ], rev(pairs[i, ]))),
                lapply(unique(effects$stage), function(stage) unit(count + which(effects$stage == stage), count + which(effects$stage == stage))))
  parts <- qr.coef(qr(matrix(sapply(elements, function(E) W %*% E %*% t(W)), ncol = length(elements))), c(between))
  split <- eigen(Reduce(`+`, Map(`*`, elements, replace(parts, is.na(parts), 0))), symmetric = TRUE)
  root <- split$vectors %*% (sqrt(pmax(split$values, 0)) * t(split$vectors))
  list(basis = lapply(elements, function(E) W %*% E), theta = vapply(elements, function(E) mean(root[E == 1]), 0))
}

# One matrix for each parameter of F, and the parameters that give `between`.
factor_basis <- function(piece, logits, between) {
  if (piece$kind == "shared") return(shared_basis(piece, logits, between))
  basis <- list()
  theta <- numeric()
  add <- function(rows, columns, value) {
    element <- matrix(0, nrow(logits), nrow(logits))
    element[cbind(rows, columns)] <- 1
    basis <<- c(basis, list(element))
    theta <<- c(theta, value)
  }
  for (block in piece$blocks) {
    if (piece$kind == "common") {
      add(block, block, sqrt(mean(diag(between)[block])))
      next
    }
    block <- block[order(-diag(between)[block])]
    split <- eigen(between[block, block], symmetric = TRUE)
    root <- split$vectors %*% diag(sqrt(pmax(split$values, 0)), length(block))
    if (piece$kind == "low-rank") {
      top <- seq_len(min(piece$rank, length(block)))
      root <- root[, top, drop = FALSE] %*% qr.Q(qr(t(root[top, top, drop = FALSE])))
      for (k in top) for (i in k:length(block)) add(block[i], k, root[i, k])
    } else {
      root <- root %*% t(split$vectors)
      for (k in seq_along(block)) for (i in k:length(block)) add(block[c(i, k)], block[c(k, i)], root[i, k])
    }
  }
  list(basis = basis, theta = theta)
}

# The same for every block of studies, each with dimensions of its own.
basis_by_block <- function(piece, model, between) {
  blocks <- seq_len(model$spreads$count)
  forms <- lapply(blocks, function(block) {
    own <- effects_of(model, block = block)
    form <- factor_basis(piece, model$logits, between[own, own, drop = FALSE])
    list(basis = lapply(form$basis, function(element) diag(1 * (blocks == block), length(blocks)) %x% element), theta = form$theta)
  })
  Reduce(function(a, b) Map(c, a, b), forms)
}

factor_at <- function(basis, theta, size) if (length(basis)) Reduce(`+`, Map(`*`, basis, theta)) else diag(0, size)

# The independent integrals of a piece, each with the dimensions of u and a place
# to keep its last peak.
integrals_of <- function(model, piece, columns, basis) {
  cells <- model$cells
  rows <- which(cells$stage %in% piece$stages)
  reach <- factor_at(basis, rep(1, length(basis)), model$effects)
  lapply(split(rows, paste(cells$study, cells$stage * (piece$kind == "common"))[rows]), function(r) {
    z <- outer(cells$logit[r], seq_len(nrow(model$logits)), `==`) + 0
    z <- columns_by_block(z, ncol(z), model$spreads$of_study[cells$study[r]], model$spreads$count)
    used <- which(colSums(abs(z %*% reach)) > 0)
    if (!length(used)) used <- 1
    run <- outer(cells$stage[r], unique(cells$stage[r]), `==`) + 0
    y <- cells$y[r]
    x <- model$x[r, columns, drop = FALSE]
    loadings <- lapply(basis, function(b) (z %*% b)[, used, drop = FALSE])
    list(y = y, run = run, n = colSums(run * y), x = x, loadings = loadings, q = length(used),
         last = list2env(list(u = 0)),
         constant = sum(lfactorial(colSums(run * y))) - sum(lfactorial(y)))
  })
}

# For points u, one a row: the log of the integrand, and the expected counts.
integrand <- function(g, offset, loadings, u) {
  eta <- cbind(1, u) %*% rbind(offset, t(loadings))
  odds <- exp(pmin(eta, 600))
  total <- odds %*% g$run
  list(value = drop(eta %*% g$y - log(total) %*% g$n) - rowSums(u^2) / 2,
       mean = odds * ((1 / total) %*% (t(g$run) * g$n)))
}

peak_of <- function(g, offset, loadings, from = 0) {
  u <- matrix(from, 1, g$q)
  at <- integrand(g, offset, loadings, u)
  for (iteration in 1:200) {
    mean <- drop(at$mean)
    weight <- diag(mean, length(mean)) - crossprod(t(g$run * mean) / sqrt(g$n))
    precision <- diag(g$q) + t(loadings) %*% weight %*% loadings
    if (iteration > 1 && max(abs(step)) < 1e-8) break
    step <- t(solve(precision, crossprod(loadings, g$y - mean) - t(u)))
    while (!((trial <- integrand(g, offset, loadings, u + step))$value > at$value - 1e-9)) step <- step / 2
    u <- u + step
    at <- trial
  }
  split <- eigen(precision, symmetric = TRUE)
  list(u = drop(u), value = at$value, mean = mean, weight = weight,
       root = split$vectors %*% (t(split$vectors) / sqrt(split$values)))
}

# Equal steps in t, where z = 2.5 sinh(t / 2.5), out to a radius of 10.
trapezoid <- local({
  made <- list()
  function(q, steps = c(161, 81, 37)[q]) {
    key <- paste(q, steps)
    if (is.null(made[[key]])) {
      axis <- seq(-5.25, 5.25, length.out = steps)
      t <- as.matrix(expand.grid(rep(list(axis), q)))
      z <- 2.5 * sinh(t / 2.5)
      inside <- rowSums(z^2) < 100
      log_weight <- rowSums(log(diff(axis)[1] * cosh(t / 2.5))) - q * log(2 * pi) / 2
      made[[key]] <<- list(z = z[inside, , drop = FALSE], log_weight = log_weight[inside])
    }
    made[[key]]
  }
})

# Independent draws from Student's multivariate t.
student <- function(q, draws = 20000, df = 8) {
  z <- matrix(rnorm(draws * q), draws) / sqrt(rchisq(draws, df) / df)
  density <- lgamma((df + q) / 2) - lgamma(df / 2) - q * log(df * pi) / 2 -
    (df + q) / 2 * log1p(rowSums(z^2) / df)
  list(z = z, log_weight = -density - log(draws) - q * log(2 * pi) / 2)
}

weighted_points <- function(g, par, rule) {
  fixed <- seq_len(ncol(g$x))
  offset <- drop(g$x %*% par[fixed])
  loadings <- Reduce(`+`, Map(`*`, g$loadings, par[-fixed]), matrix(0, length(g$y), g$q))
  peak <- peak_of(g, offset, loadings)
  points <- rule(g$q)
  u <- cbind(1, points$z) %*% rbind(peak$u, peak$root)
  at <- integrand(g, offset, loadings, u)
  weight <- exp(at$value - peak$value + points$log_weight)
  list(llf = g$constant + peak$value + log(det(peak$root) * sum(weight)), u = u, mean = at$mean,
       weight = weight / sum(weight), loadings = loadings)
}

piece_moments <- function(integrals, par, rule = trapezoid) {
  parts <- lapply(integrals, function(g) {
    at <- weighted_points(g, par, rule)
    matter <- at$weight > 1e-14
    root <- sqrt(at$weight[matter])
    ones <- cbind(1, at$u[matter, , drop = FALSE]) * root
    score <- information <- 0
    for (k in seq_along(g$n)) {
      centre <- 0
      for (a in which(g$run[, k] > 0)) {
        by_u <- matrix(vapply(g$loadings, function(b) b[a, ], numeric(g$q)), g$q)
        slope <- ones %*% rbind(c(g$x[a, ], 0 * by_u[1, ]), cbind(matrix(0, g$q, ncol(g$x)), by_u))
        mean <- at$mean[matter, a]
        score <- score + (g$y[a] - mean) * slope
        centre <- centre + mean * slope
        information <- information + crossprod(slope * sqrt(mean))
      }
      information <- information - crossprod(centre) / g$n[k]
    }
    gradient <- drop(root %*% score)
    list(llf = at$llf, gradient = gradient,
         information = information - crossprod(score) + tcrossprod(gradient))
  })
  Reduce(function(a, b) Map(`+`, a, b), parts)
}

newton <- function(integrals, par, rule = trapezoid, close = 1e-3, must_converge = TRUE) {
  at <- piece_moments(integrals, par, rule)
  for (iteration in 1:40) {
    step <- drop(steady_inverse(at$information) %*% at$gradient)
    step <- step / max(1, abs(step))
    if (max(abs(step)) < close) {
      return(list(par = par + step, llf = at$llf + sum(step * at$gradient) / 2, information = at$information))
    }
    while ((trial <- piece_moments(integrals, par + step, rule))$llf < at$llf - close / 100) step <- step / 2
    par <- par + step
    at <- trial
  }
  if (must_converge) stop("Newton's method did not converge.")
  list(par = par)
}

# A coarse grid does most of the work, since the fine one is slow in three dimensions.
DIRECT <- list(
  approach = function(integrals, par) {
    newton(integrals, par, function(q) trapezoid(q, c(81, 41, 17)[q]), 5e-3, FALSE)$par
  },
  maximise = newton, moments = piece_moments, same = 1e-3,
  value = function(integrals, par) sum(vapply(integrals, function(g) weighted_points(g, par, trapezoid)$llf, 0)),
  slope = function(integrals, par) piece_moments(integrals, par)$gradient
)

# The pieces at these coefficients and this covariance: each one's integrals and parameters.
pieces_at <- function(spec, model, params, between) {
  beta <- qr.solve(model$x, model$named_x %*% params)
  lapply(unname(spec$pieces), function(piece) {
    columns <- which(colSums(abs(model$x[model$cells$stage %in% piece$stages, , drop = FALSE])) > 0)
    form <- basis_by_block(piece, model, between)
    list(integrals = integrals_of(model, piece, columns, form$basis), par = c(beta[columns], form$theta),
         columns = columns, basis = form$basis)
  })
}
