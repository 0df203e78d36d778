# The binomial likelihood of participants in any number of random effects, as random slopes need.
# uses: direct

# One study's mode in the standardised effects, whose loadings are A, by Newton's method from u.
study_mode <- function(study, offset, A, u, link, expected) {
  for (iteration in 1:200) {
    eta <- offset + drop(A %*% u)
    terms <- link_terms(eta, link)
    curvature <- function(expected) diag(length(u)) +
      crossprod(A, A * information(eta, terms, study$y, study$n, link, expected))
    score <- crossprod(A, study$y * terms$up - (study$n - study$y) * terms$down) - u
    step <- drop(solve(curvature(FALSE), score))
    if (max(abs(step)) < 1e-11) break
    u <- u + step / max(1, abs(A %*% step))
  }
  height <- sum(study$y * terms$right + (study$n - study$y) * terms$wrong) - sum(u^2) / 2
  list(u = u, height = height, root = chol(curvature(expected)))
}

# The trapezoid rule in q dimensions, without the corners of its box, which carry no mass.
ball_rule <- function(step, q) {
  line <- trapezoid_rule(step)
  if (length(line$z)^q > 2e6) stop("too many random effects to integrate directly")
  index <- t(as.matrix(expand.grid(rep(list(seq_along(line$z)), q))))
  z <- matrix(line$z[index], q)
  inside <- colSums(z^2) < 10^2
  list(z = z[, inside], log_weight = colSums(matrix(line$log_weight[index], q))[inside] - q / 2 * log(2 * pi))
}

# The integral over Laplace's approximation, and by Fisher's identity its slopes in offset and A.
study_integral <- function(study, offset, A, mode, link, rule) {
  u <- mode$u + backsolve(mode$root, rule$z)
  terms <- link_terms(offset + A %*% u, link)
  wrong <- study$n - study$y
  height <- drop(study$y %*% terms$right + wrong %*% terms$wrong) - colSums(u^2) / 2
  mass <- exp(height - mode$height + rule$log_weight)
  means <- (study$y * terms$up - wrong * terms$down) %*% (cbind(1, t(u)) * mass / sum(mass))
  list(log_ratio = log(sum(mass)), by_offset = means[, 1], by_A = means[, -1, drop = FALSE])
}

# The log-likelihood as a function of the conditioned coefficients and a root of the covariance:
# by Laplace's approximation, or by `rule`, which also gives the slopes in both.
many_effects_loglik <- function(model, scaled, expected) {
  members <- split(seq_len(nrow(model$rows)), model$rows$cluster)
  studies <- lapply(members, function(here) as.list(model$rows[here, c("y", "n")]))
  # A study has no use for the dimensions of another block's intercepts.
  owner <- c(rep(seq_len(model$spreads$count), each = 2), 0 * seq_along(model$effects[-(1:2)]))[scaled$kept]
  own <- lapply(members, function(here) which(owner %in% c(0, model$spreads$of_study[model$rows$cluster[here[1]]])))
  modes <- lapply(own, function(dimensions) 0 * dimensions)
  function(beta, root, rule = NULL) {
    offset <- drop(scaled$X %*% beta) + model$rows$offset
    loadings <- scaled$Z %*% root
    value <- sum(lchoose(model$rows$n, model$rows$y))
    by_offset <- 0 * offset
    by_loadings <- 0 * loadings
    for (i in seq_along(members)) {
      here <- members[[i]]
      A <- loadings[here, own[[i]], drop = FALSE]
      mode <- study_mode(studies[[i]], offset[here], A, modes[[i]], model$link, expected)
      modes[[i]] <<- mode$u
      value <- value + mode$height - sum(log(diag(mode$root)))
      if (is.null(rule)) next
      integral <- study_integral(studies[[i]], offset[here], A, mode, model$link, rule)
      value <- value + integral$log_ratio
      by_offset[here] <- integral$by_offset
      by_loadings[here, own[[i]]] <- integral$by_A
    }
    list(value = value, by_beta = crossprod(scaled$X, by_offset), by_root = crossprod(scaled$Z, by_loadings))
  }
}

conditioned_root <- function(scaled, Sigma) {
  parts <- eigen((Sigma * outer(scaled$size, scaled$size))[scaled$kept, scaled$kept], symmetric = TRUE)
  parts$vectors %*% (sqrt(pmax(parts$values, 0)) * t(parts$vectors))
}

# The coarsest rule that a finer one confirms; `value` is the log-likelihood under a rule.
confirmed_ball <- function(value, q, rows) {
  rule <- ball_rule(1.2, q)
  coarse <- value(rule)
  for (step in c(0.9, 0.72, 0.6, 0.45, 0.3, 0.2)) {
    if (ncol(rule$z) * rows > 4e7) break
    finer <- ball_rule(step, q)
    fine <- value(finer)
    if (abs(fine - coarse) < 1e-5) return(rule)
    rule <- finer
    coarse <- fine
  }
  stop("these random slopes need too fine a grid to integrate directly, for so many participants")
}

# The integral itself if `exact`, else Laplace's approximation.
slopes_problem <- function(model, exact, expected) {
  scaled <- conditioned(model)
  p <- ncol(scaled$X)
  q <- ncol(scaled$Z)
  block <- model$effect_block[scaled$kept]
  free <- if (model$covariance == "diagonal") diag(q) == 1 else lower.tri(diag(q), diag = TRUE) & outer(block, block, "==")
  mirrored <- function(M) M + t(M) - diag(diag(M), q)
  root_of <- function(x) mirrored(replace(diag(0, q), free, x[-(1:p)]))
  loglik <- many_effects_loglik(model, scaled, expected)
  under <- function(rule) minimisable(function(x) with(loglik(x[1:p], root_of(x), rule), {
    structure(value, score = c(by_beta, mirrored(by_root)[free]))
  }), if (!is.null(rule)) function(value) attr(value, "score"), length(rule$z))
  values_at <- function(x, V, llf) participant_values(model, scaled, x[1:p], V, list(crossprod(root_of(x))), llf)
  start <- c(qr.solve(scaled$X, crude_predictors(model)), diag(ifelse(seq_len(q) > 2 * model$spreads$count, 0.3, 0.7), q)[free])
  # The integral is dear, so its search begins at the maximum of Laplace's approximation.
  if (exact) start <- nearest_maximum(under(NULL), start)
  list(
    model = model, p = p, starts = list(start),
    from = function(start) {
      given <- unlist(start$beta)[colnames(model$X)]
      c(qr.solve(scaled$X, model$X %*% replace(given, !is.finite(given), 0)), conditioned_root(scaled, start$Sigma)[free])
    },
    likelihood = function(x) under(if (exact) confirmed_ball(function(rule) loglik(x[1:p], root_of(x), rule)$value, q - 2 * model$spreads$count + 2, nrow(model$rows))),
    tidy = function(x, below) x,
    covariance = function(f, x) inverse_information(hessian_of(replace(f, "exact", TRUE), x, 5e-4), p),
    coefficients = function(points) diag(ncol(model$X))[, model$free, drop = FALSE] %*% scaled$basis %*% head(points, p),
    between = function(points) apply(points, 2, function(x) values_at(x, diag(p), 0)$Sigma),
    values = function(fit) values_at(fit$x, fit$C[1:p, 1:p], fit$llf))
}
