# The likelihood of the model of several thresholds, in base R, for many parameter vectors at once.
# uses: binomial, spreads
#
# spec$tables has study (from 1), threshold, TP, FP, FN and TN, by study and rising threshold, and
# spec$X one row a study. Parameters are the coefficients, with locations divided by `units`, and
# then a symmetric root of the covariance. Group 1 is the diseased. The effects are the two locations
# for each block of `spreads`, and then any log scales.

LAWS <- list(
  logistic = list(p = plogis, q = qlogis, d = dlogis, slope = function(w) -tanh(w / 2)),
  normal = list(p = pnorm, q = qnorm, d = dnorm, slope = function(w) -w),
  weibull = list(p = function(w, lower.tail = TRUE) pexp(exp(w), lower.tail = lower.tail),
                 q = function(p, lower.tail = TRUE) log(qexp(p, lower.tail = lower.tail)),
                 d = function(w) exp(w - exp(w)), slope = function(w) -expm1(pmin(w, 30))))

# A law at h(w), which grows as a power of w in each tail. The logs of those powers are recycled along w.
with_tails <- function(law, upper, lower) {
  a <- exp(upper)
  b <- exp(lower)
  base <- function(w) exp(asinh(w / 4))
  h <- function(w) 2 * (base(w)^a - 1) / a + 2 * (1 - base(w)^-b) / b
  rise <- function(w) 2 * (base(w)^a + base(w)^-b) / sqrt(16 + w^2)
  inverse <- function(y) {
    s <- 0 * sign(y) * a
    for (step in 2^(4:-46)) s <- s + step * sign(y - h(4 * sinh(s)))
    4 * sinh(s)
  }
  list(p = function(w, ...) law$p(h(w), ...), d = function(w) law$d(h(w)) * rise(w), q = function(p, ...) inverse(law$q(p, ...)),
       slope = function(w) law$slope(h(w)) * rise(w) + (2 * (a * base(w)^a - b * base(w)^-b) / rise(w) - w) / (16 + w^2))
}

# For the w of both groups' tables. With free tails, the last coefficients are the groups' upper and then lower ones.
law_of <- function(model, beta) {
  if (!isTRUE(model$free_tails)) return(model$law)
  group <- rep(1:2, each = nrow(model$tables))
  with_tails(model$law, beta[model$p - 4 + group, , drop = FALSE], beta[model$p - 2 + group, , drop = FALSE])
}

threshold_model <- function(spec, units) {
  tables <- spec$tables
  k <- max(tables$study)
  positive <- cbind(tables$TP, tables$FP)
  total <- positive + cbind(tables$FN, tables$TN)
  below <- if (spec$direction == "higher") total - positive else positive
  cells <- do.call(rbind, lapply(0:(2 * k - 1), function(series) {
    group <- series %/% k + 1
    rows <- which(tables$study == series %% k + 1)
    ends <- rows + (group - 1) * nrow(tables)
    data.frame(series = series + 1, study = series %% k + 1, from = c(NA, ends), to = c(ends, NA),
               y = diff(c(0, below[rows, group], total[rows[1], group])), n = total[rows[1], group])
  }))
  q <- if (spec$random == "location") 2 else 4
  spreads <- level_spreads(spec$level_of, k)
  effects <- q + 2 * spreads$count - 2
  pairs <- which(lower.tri(diag(effects), diag = TRUE), arr.ind = TRUE)
  kept <- switch(spec$covariance, zero = FALSE, diagonal = pairs[, 1] == pairs[, 2], unstructured = TRUE, linked = TRUE,
                 block = (pairs[, 1] + 1) %/% 2 == (pairs[, 2] + 1) %/% 2)
  levels <- sort(unique(tables$threshold))
  means <- 2 * ncol(spec$X)
  p <- means + switch(spec$transform, ordinal = 2 * (length(levels) - 1), `box-cox` = 3, 2)
  linked <- spec$covariance == "linked" && q == 4
  c(spec, list(linked = linked, size = if (linked) 6 else nrow(pairs[kept, , drop = FALSE]), k = k, q = q, effects = effects, spreads = spreads, block = 1, p = p, means = means, levels = levels, cells = cells, below = below, total = total,
               law = LAWS[[spec$distribution]], units = c(rep(units, spreads$count), 1, 1), pairs = pairs[kept, , drop = FALSE],
               # The search runs on orthogonal covariates, so that one such as the year is harmless.
               basis = kronecker(solve(qr.R(qr(spec$X))) * sqrt(k), diag(units)),
               constant = sum(lfactorial(cells$n[is.na(cells$from)])) - sum(lfactorial(cells$y))))
}

coefficients_of <- function(model, X) rbind(model$basis %*% X[seq_len(model$means), , drop = FALSE],
                                            X[setdiff(seq_len(model$p), seq_len(model$means)), , drop = FALSE])

# Of the locations and log scales on standardised effects: a matrix for each, one row a column of X.
loadings_of <- function(model, X, block = model$block) {
  own <- c(2 * block - 1:0, 2 * model$spreads$count + 1:2)
  lapply(own, function(row) {
    if (model$linked) return(linked_loadings(X[model$p + 1:6, , drop = FALSE], row) * model$units[row])
    A <- matrix(0, ncol(X), model$q)
    for (i in which(model$pairs[, 1] == row | model$pairs[, 2] == row)) A[, match(sum(model$pairs[i, ]) - row, own)] <- X[model$p + i, ]
    A * model$units[row]
  })
}

# The same with one row for each study under each column of X.
study_loadings <- function(model, X) {
  each <- lapply(seq_len(model$spreads$count), function(block) loadings_of(model, X, block))
  rows <- rep(seq_len(ncol(X)), each = model$k) + ncol(X) * (model$spreads$of_study - 1)
  lapply(1:4, function(row) do.call(rbind, lapply(each, `[[`, row))[rows, , drop = FALSE])
}

# Jones's structure, from the square roots of the four SDs and the arcsines of the two correlations.
linked_loadings <- function(theta, row) {
  group <- 2 - row %% 2
  location <- cbind(cos(theta[5, ] / 2), sin(theta[5, ] / 2))[, c(group, 3 - group), drop = FALSE]
  theta[row, ]^2 * if (row <= 2) cbind(location, 0, 0) else cbind(sin(theta[6, ]) * location, outer(cos(theta[6, ]), 1:2 == group))
}

between_of <- function(model, x) {
  Sigma <- diag(0, model$effects)
  for (block in seq_len(model$spreads$count)) {
    own <- c(2 * block - 1:0, 2 * model$spreads$count + 1:2)[seq_len(model$q)]
    Sigma[own, own] <- tcrossprod(do.call(rbind, loadings_of(model, cbind(x), block)[seq_len(model$q)]))
  }
  Sigma
}

# The two locations and two log scales at these covariates, each as (rows of covariates, columns).
centres_of <- function(model, beta, covariates) lapply(1:4, function(row) {
  if (row <= 2) return(covariates %*% beta[seq(row, model$means, 2), , drop = FALSE])
  matrix(if (model$transform == "ordinal") 0 else beta[model$means + row - 2, ], nrow(covariates), ncol(beta), byrow = TRUE)
})

# One group's cut points, as (thresholds, columns).
cuts_of <- function(model, beta, thresholds, group) {
  cut <- thresholds + model$shift
  gaps <- length(model$levels) - 1
  switch(model$transform,
         identity = matrix(cut, length(cut), ncol(beta)),
         log = matrix(log(cut), length(cut), ncol(beta)),
         `box-cox` = outer(log(cut / (median(model$tables$threshold) + model$shift)), beta[model$means + 3, ],
                           function(x, lambda) ifelse(lambda == 0, x, expm1(lambda * x) / lambda)),
         ordinal = outer(match(thresholds, model$levels), seq_len(gaps), ">") %*%
           exp(beta[model$means + (group - 1) * gaps + seq_len(gaps), , drop = FALSE]))
}

# The cut points of every table, for one group and then the other.
table_cuts <- function(model, beta) do.call(rbind, lapply(1:2, function(group) cuts_of(model, beta, model$tables$threshold, group)))

# Each cell's probability and, if wanted, its derivatives in its group's location m and log scale v.
cell_terms <- function(model, cuts, m, v, slopes = TRUE, cells = model$cells, law = model$law) {
  series <- c(model$tables$study, model$tables$study + model$k)
  rate <- exp(-v)[series, , drop = FALSE]
  w <- (cuts - m[series, , drop = FALSE]) * rate
  across <- function(at, first = 0, last = 0) {
    at <- rbind(at, first, last)
    at[replace(cells$to, is.na(cells$to), nrow(at)), , drop = FALSE] - at[replace(cells$from, is.na(cells$from), nrow(at) - 1), , drop = FALSE]
  }
  # The smaller tail keeps its digits: a cut above the centre counts as 1 less its upper tail.
  high <- w > 0
  tail <- law$p(w)
  tail[high] <- -law$p(w, lower.tail = FALSE)[high]
  p <- pmax(across(tail) + across(1 * high, 0, 1), 1e-300)
  if (!slopes) return(list(p = p))
  f <- law$d(w)
  bend <- f * law$slope(w)
  list(p = p, m = -across(f * rate) / p, v = -across(f * w) / p, mm = across(bend * rate^2) / p,
       mv = across((f + bend * w) * rate) / p, vv = across((f + bend * w) * w) / p)
}

# Stacks of q by q matrices have one a row. A pivot that is not positive is made so.
stacked_cholesky <- function(H, q) {
  for (j in seq_len(q)) {
    column <- (j - 1) * q + j:q
    for (i in seq_len(j - 1)) H[, column] <- H[, column] - H[, (i - 1) * q + j:q] * H[, (i - 1) * q + j]
    pivot <- H[, column[1]]
    H[, column[1]] <- pivot <- ifelse(pivot > 1e-3, pivot, abs(pivot) + 1)
    H[, column] <- H[, column] / sqrt(pivot)
  }
  H
}

stacked_solve <- function(L, x) {
  q <- ncol(x)
  for (j in 1:q) x[, j] <- (x[, j] - rowSums(x[, seq_len(j - 1), drop = FALSE] * L[, (seq_len(j - 1) - 1) * q + j, drop = FALSE])) / L[, (j - 1) * q + j]
  for (j in q:1) x[, j] <- (x[, j] - rowSums(x[, j + seq_len(q - j), drop = FALSE] * L[, (j - 1) * q + j + seq_len(q - j), drop = FALSE])) / L[, (j - 1) * q + j]
  x
}

# Each study's mode under each column of X, by Newton's method with step halving, from `start`.
study_modes <- function(model, X, start = 0) {
  k <- model$k
  q <- model$q
  cells <- model$cells
  beta <- coefficients_of(model, X)
  centres <- centres_of(model, beta, model$X)
  cuts <- table_cuts(model, beta)
  law <- law_of(model, beta)
  A <- study_loadings(model, X)
  outer_rows <- function(a, b) A[[a]][, rep(1:q, q), drop = FALSE] * A[[b]][, rep(1:q, each = q), drop = FALSE]
  products <- lapply(1:2, function(g) list(mm = outer_rows(g, g), vv = outer_rows(g + 2, g + 2), mv = outer_rows(g, g + 2) + outer_rows(g + 2, g)))
  at <- function(u) {
    eta <- Map(function(centre, loading) centre + rowSums(loading * u), centres, A)
    d <- cell_terms(model, cuts, rbind(eta[[1]], eta[[2]]), rbind(eta[[3]], eta[[4]]), law = law)
    sums <- lapply(list(m = d$m, v = d$v, mm = d$mm - d$m^2, mv = d$mv - d$m * d$v, vv = d$vv - d$v^2),
                   function(each) rowsum(cells$y * replace(each, cells$y == 0, 0), cells$series, FALSE))
    gradient <- -u
    H <- matrix(diag(q), nrow(u), q * q, byrow = TRUE)
    for (g in 1:2) {
      own <- function(name) c(sums[[name]][(g - 1) * k + 1:k, ])
      gradient <- gradient + own("m") * A[[g]] + own("v") * A[[g + 2]]
      for (name in names(products[[g]])) H <- H - own(name) * products[[g]][[name]]
    }
    list(u = u, value = c(rowsum(cells$y * log(d$p), cells$study)) - rowSums(u^2) / 2, gradient = gradient, L = stacked_cholesky(H, q))
  }
  now <- at(matrix(if (is.matrix(start)) start[rep(1:k, ncol(X)), ] else 0, k * ncol(X), q))
  for (iteration in 1:200) {
    step <- stacked_solve(now$L, now$gradient)
    if (max(abs(step)) < 1e-9) break
    step <- step / pmax(1, sqrt(rowSums(step^2)))
    for (halving in 1:30) {
      trial <- at(now$u + step)
      worse <- !(trial$value >= now$value - 1e-8) | is.na(trial$value)
      if (!any(worse)) break
      step[worse, ] <- step[worse, ] / 2
    }
    now <- trial
  }
  c(now, list(A = A, centres = centres, cuts = cuts,
              laplace = colSums(matrix(now$value - rowSums(log(now$L[, (1:q - 1) * q + 1:q, drop = FALSE])), k)) + model$constant))
}

# What adaptive Gauss-Hermite quadrature adds to Laplace's log-likelihood at x.
quadrature_gain <- function(model, x, nodes, start = 0) {
  if (nodes == 1 || !nrow(model$pairs)) return(0)
  mode <- study_modes(model, cbind(x), start)
  rule <- hermite_rule(nodes)
  grid <- t(expand.grid(rep(list(seq_len(nodes)), model$q)))
  z <- matrix(rule$z[grid], model$q)
  log_weight <- colSums(matrix(rule$log_weight[grid], model$q)) - model$q * log(2 * pi) / 2
  u <- lapply(seq_len(model$k), function(i) mode$u[i, ] + backsolve(t(matrix(mode$L[i, ], model$q)), z))
  eta <- lapply(1:4, function(row) c(mode$centres[[row]]) + t(vapply(seq_along(u), function(i) drop(mode$A[[row]][i, ] %*% u[[i]]), log_weight)))
  cells <- model$cells[model$cells$y > 0, ]
  p <- cell_terms(model, c(mode$cuts), rbind(eta[[1]], eta[[2]]), rbind(eta[[3]], eta[[4]]), FALSE, cells)$p
  logs <- rowsum(cells$y * log(p), cells$study) - t(vapply(u, function(own) colSums(own^2) / 2, log_weight)) - mode$value
  sum(log(exp(logs) %*% exp(log_weight)))
}

# Fisher's information about the coefficients, with the random effects at zero.
common_information <- function(model, x) {
  shares <- function(x) {
    beta <- coefficients_of(model, cbind(x))
    at <- centres_of(model, beta, model$X)
    cuts <- table_cuts(model, beta)
    c(cell_terms(model, cuts, rbind(at[[1]], at[[2]]), rbind(at[[3]], at[[4]]), FALSE, law = law_of(model, beta))$p)
  }
  slopes <- differences(shares, x[seq_len(model$p)], 1e-5)
  p <- shares(x[seq_len(model$p)])
  crossprod(slopes, slopes * ifelse(p > 1e-14, model$cells$n / p, 0))
}
