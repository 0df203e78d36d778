# Fits of the staging model by the likelihoods written in R, with the numbers that they print.
# uses: staging_laplace, staging_measures
#
# `ours` is pydta's reported estimate: params, bse, between, and known = 0 for a coefficient that is
# infinite or undefined. `view` is described in staging_table.R; without it nothing is derived.

# The studies' mean crude logits, with equal variances.
neutral_pieces <- function(spec, model) {
  cells <- model$cells
  base <- ave(cells$y * (cells$logit == 0), cells$study, cells$stage, FUN = sum)
  params <- model$transform %*% qr.solve(model$x, log((cells$y + 0.5) / (base + 0.5)))
  size <- nrow(model$logits)
  # A low rank needs a leading direction.
  shared <- switch(spec$pieces[[1]]$kind, `low-rank` = 0.25 + diag(seq_len(size) / 100, size),
                   shared = tcrossprod(shared_effects(spec$pieces[[1]], model$logits)$tendencies) / 4, 0)
  pieces_at(spec, model, params, diag(model$spreads$count) %x% (diag(0.5, size) + shared))
}

# Where the slope in a variance is exactly zero at zero, the optimiser only creeps there, and its
# curvature depends on where it stops. Zero then stands if it is as high.
maximised <- function(piece, engine) {
  top <- engine$maximise(piece$integrals, piece$par)
  small <- seq_along(top$par) > length(piece$columns) & abs(top$par) < 0.1
  if (any(small) && min(eigen(top$information, symmetric = TRUE)$values) < 1e-3) {
    settled <- engine$maximise(piece$integrals, replace(top$par, small, 0))
    if (settled$llf > top$llf - 1e-8) top <- settled
  }
  replace(piece, names(top), top)
}

between_of <- function(piece, size, par = piece$par) {
  tcrossprod(factor_at(piece$basis, par[-seq_along(piece$columns)], size))
}

distance <- function(a, b, model) {
  position <- function(piece) {
    between <- between_of(piece, model$effects)
    c(model$transform[, piece$columns, drop = FALSE] %*% piece$par[seq_along(piece$columns)],
      between / max(1, between), sqrt(diag(between)))
  }
  max(abs(position(a) - position(b)))
}

# The pieces as one fit, as intervals.R takes it.
joined_fit <- function(model, pieces, engine) {
  owner <- rep(seq_along(pieces), vapply(pieces, function(p) length(p$par), 0))
  each <- function(x, job) unname(Map(job, pieces, split(x, owner)))
  C <- diag(0, length(owner))
  to_params <- matrix(0, nrow(model$transform), length(owner))
  for (i in seq_along(pieces)) {
    columns <- pieces[[i]]$columns
    C[owner == i, owner == i] <- steady_inverse(pieces[[i]]$information)
    to_params[, which(owner == i)[seq_along(columns)]] <- model$transform[, columns]
  }
  list(x = unlist(lapply(pieces, `[[`, "par")), C = C, to_params = to_params,
       llf = sum(vapply(pieces, `[[`, 0, "llf")),
       between = function(x) Reduce(`+`, each(x, function(p, par) between_of(p, model$effects, par))),
       objective = function(x) -sum(unlist(each(x, function(p, par) engine$value(p$integrals, par)))),
       gradient = function(x) -unlist(each(x, function(p, par) engine$slope(p$integrals, par))))
}

estimate_of <- function(fit) {
  list(params = drop(fit$to_params %*% fit$x), cov_re = as.vector(fit$between(fit$x)), llf = fit$llf,
       bse = sqrt(diag(fit$to_params %*% fit$C %*% t(fit$to_params))))
}

# R's correlations with pydta's standard errors, which are checked against R's on their own.
with_reported_errors <- function(fit, ours) {
  ratio <- ours$bse / estimate_of(fit)$bse
  ratio[!is.finite(ratio) | ours$known == 0] <- 1
  fixed <- colSums(fit$to_params != 0) > 0
  to_params <- fit$to_params[, fixed, drop = FALSE]
  stretch <- diag(length(fit$x))
  stretch[fixed, fixed] <- qr.coef(qr(to_params, LAPACK = TRUE), ratio * to_params)
  fit$C <- stretch %*% fit$C %*% t(stretch)
  fit
}

fit_staging <- function(spec, laplace, ours, view = NULL) {
  engine <- if (laplace) LAPLACE else DIRECT
  model <- staging_model(spec)
  pieces <- lapply(neutral_pieces(spec, model), function(piece) {
    piece$par <- engine$approach(piece$integrals, piece$par)
    maximised(piece, engine)
  })
  fit <- joined_fit(model, pieces, engine)
  values <- estimate_of(fit)
  given <- pieces_at(spec, model, ifelse(ours$known > 0, ours$params, values$params), ours$between)
  apart <- mapply(distance, pieces, given, MoreArgs = list(model = model))
  with_pieces <- function(which, job) joined_fit(model, replace(pieces, which, lapply(given[which], job)), engine)
  if (any(apart > engine$same)) {
    values$restarted <- estimate_of(with_pieces(apart > engine$same, function(piece) {
      piece$par <- 1.005 * piece$par + 0.005
      maximised(piece, engine)
    }))
  }
  if (is.null(view)) return(values)
  printed <- function(fit) {
    study <- staging_study(spec, model, view, fit)
    c(model_numbers(study, fit), estimate_numbers(study, fit), list(new = new_study_numbers(study, fit)), level_numbers(spec, model, view, fit))
  }
  loglik <- if (laplace) function(integrals, par) c(laplace_value(integrals, par), laplace_slope(integrals, par)) else quick_loglik
  if (is_profiled(view)) fit$profiles <- staging_profiles(fit, pieces, loglik)
  values$printed <- printed(fit)
  moved <- apart > engine$same / 20
  if (any(moved) || any(abs(ours$bse - values$bse)[ours$known > 0] > engine$same / 20, na.rm = TRUE)) {
    there <- with_pieces(moved, function(piece) c(piece, engine$moments(piece$integrals, piece$par)))
    values$at_ours <- printed(with_reported_errors(there, ours))
  }
  values
}

# Adds the jackknife's errors to each number, from the same numbers with one batch left out. The
# variance is doubled, since pydta samples too. Below the precision of a grid, none is given.
with_errors <- function(values, replicates) {
  errors <- list()
  for (name in names(values)) {
    others <- lapply(replicates, `[[`, name)
    if (is.list(values[[name]])) {
      values[[name]] <- with_errors(values[[name]], others)
    } else if (is.numeric(values[[name]])) {
      error <- sqrt(2 / length(others)) * (length(others) - 1) * sd(unlist(others))
      precision <- if (name == "se") 1e-2 * values[[name]] else 1e-3
      if (isTRUE(4 * error > precision)) errors[[name]] <- error
    }
  }
  if (length(errors)) values$mcse <- errors
  values
}

# At pydta's estimate: the likelihood, its slope in each mean and in the scale of F, and the
# information. The estimate is not R's own, so it is not returned among the printed numbers.
sample_staging <- function(spec, ours, view = NULL, batches = 20) {
  model <- staging_model(spec)
  pieces <- pieces_at(spec, model, ours$params, ours$between)
  sums <- lapply(pieces, function(piece) {
    Reduce(function(a, b) Map(`+`, a, b), lapply(piece$integrals, function(g) {
      at <- weighted_points(g, piece$par, student)
      residual <- t(g$y - t(at$mean))
      score <- cbind(residual %*% g$x, rowSums((residual %*% at$loadings) * at$u))
      mean <- drop(at$weight %*% score)
      list(llf = at$llf, llf_variance = sum(at$weight^2) - 1 / length(at$weight),
           score = mean, score_variance = drop(at$weight^2 %*% t(t(score) - mean)^2))
    }))
  })
  gather <- function(name) unname(unlist(lapply(sums, `[[`, name)))
  values <- list(params = ours$params, cov_re = as.vector(ours$between), llf = sum(gather("llf")),
                 llf_error = sqrt(sum(gather("llf_variance"))),
                 score = gather("score"), score_error = sqrt(gather("score_variance")))
  if (is.null(view)) return(values)

  informations <- lapply(pieces, function(piece) lapply(seq_len(batches), function(batch) {
    piece_moments(piece$integrals, piece$par, function(q) student(q, 2000))$information
  }))
  from_batches <- function(kept) joined_fit(model, Map(function(piece, own, sum) {
    c(piece, list(llf = sum$llf, information = Reduce(`+`, own[kept]) / length(own[kept])))
  }, pieces, informations, sums), NULL)
  fit <- from_batches(seq_len(batches))
  study <- staging_study(spec, model, view, fit)
  numbers <- function(fit) c(model_numbers(study, fit), level_numbers(spec, model, view, fit))
  replicates <- lapply(seq_len(batches), function(batch) numbers(from_batches(-batch)))
  printed <- Map(with_errors, numbers(fit), lapply(names(replicates[[1]]), function(name) {
    lapply(replicates, `[[`, name)
  }))
  printed$model$coefficients <- lapply(printed$model$coefficients, function(row) row[names(row) != "estimate"])
  printed$model$bse <- c(lapply(printed$model$coefficients, `[[`, "se"),
                         list(mcse = Filter(length, lapply(printed$model$coefficients, function(row) row$mcse$se))))
  printed$new <- new_study_numbers(study, fit)
  error <- sqrt(values$llf_error^2 + ours$error^2)
  printed$criteria <- c(estimate_numbers(study, fit)$criteria, list(llf = fit$llf),
                        list(mcse = list(llf = error, aic = 2 * error, bic = 2 * error)))
  c(values, list(printed = printed))
}
