# What a staging fit prints, under the keys of pydta's outputs.
# uses: staging_profile, staging_table

# What separation adds to a logit at the design row x: nothing if the studies that inform it span
# x, an infinity if the studies where it vanishes all push one way there, and otherwise NaN.
separation_at <- function(live, vanished, x) {
  unit <- pmax(apply(abs(rbind(live, vanished)), 2, max), 1e-300)
  span <- qr(t(live) / unit, tol = 1e-10)
  beyond <- qr.resid(span, x / unit)
  if (sum(beyond^2) < 1e-16 * sum((x / unit)^2)) return(0)
  rays <- qr.resid(span, t(vanished) / unit)
  rays <- t(t(rays) / pmax(sqrt(colSums(rays^2)), 1e-300))
  in_cone <- function(v) {
    miss <- function(w) drop(rays %*% w) - v
    nlminb(numeric(ncol(rays)), function(w) sum(miss(w)^2), function(w) 2 * drop(miss(w) %*% rays), lower = 0)$objective < 1e-12
  }
  beyond <- beyond / sqrt(sum(beyond^2))
  if (in_cone(beyond)) -Inf else if (in_cone(-beyond)) Inf else NaN
}

# A function that keeps its results, since many measures need the matrix at the same points.
remembering <- function(f) {
  seen <- list()
  function(x) {
    for (entry in seen) if (identical(entry$x, x)) return(entry$value)
    value <- f(x)
    seen <<- c(list(list(x = x, value = value)), head(seen, 3))
    value
  }
}

# One stage's probabilities, results by points, from its logits by points.
stage_probabilities <- function(study, stage, logits) {
  p <- matrix(0, nrow(study$pooled), ncol(logits))
  if (study$spec$baselines[stage] == 0 || anyNA(logits) || any(logits == Inf)) return(p * NaN)
  odds <- rbind(1, exp(pmin(logits, 600)))
  p[c(study$spec$baselines[stage], study$logits$result[study$logits$stage == stage]), ] <-
    odds / rep(colSums(odds), each = nrow(odds))
  p
}

root_of <- function(covariance) {
  if (!length(covariance)) return(covariance)
  split <- eigen(covariance, symmetric = TRUE)
  split$vectors %*% (t(split$vectors) * sqrt(pmax(split$values, 0)))
}

# The data and the model at the design row. `typical` and `averaged` give the cells, one a row, for
# parameter vectors as columns. There is no `averaged` where it has over three dimensions.
staging_study <- function(spec, model, view, fit) {
  counts <- cell_array(spec)
  possible <- cell_array(spec, "possible") > 0
  sizes <- apply(counts, c(1, 3), sum)
  logits <- model$logits
  pooled <- apply(counts, 2:3, sum)
  separation <- function(x) mapply(function(stage, result) {
    rows <- function(kept) spec$x[sizes[, stage] > 0 & kept, , drop = FALSE]
    separation_at(rows(possible[, result, stage]), rows(!possible[, result, stage]), x)
  }, logits$stage, logits$result)
  # The participants among whom each cell could have been seen.
  totals <- matrix(colSums(pooled)[col(pooled)], nrow(pooled))
  here <- colSums(t(spec$x) != view$at) == 0
  for (j in seq_len(nrow(logits))) {
    vanished <- !possible[, logits$result[j], logits$stage[j]]
    if (any(vanished & here)) vanished <- vanished & here
    if (any(vanished)) totals[logits$result[j], logits$stage[j]] <- sum(sizes[vanished, logits$stage[j]])
  }
  effects <- effects_of(model, view)
  study <- list(spec = spec, view = view, logits = logits, between = function(x) fit$between(x)[effects, effects, drop = FALSE], sizes = sizes, pooled = pooled, totals = totals,
                weights = colSums(pooled) / sum(pooled), shift = separation(view$at),
                term_shifts = as.vector(t(matrix(apply(diag(ncol(spec$x)), 2, separation), nrow(logits)))),
                to_means = kronecker(diag(nrow(logits)), t(view$at)) %*% fit$to_params)
  means <- function(X, stage) (study$to_means %*% X + study$shift)[logits$stage == stage, , drop = FALSE]
  by_stage <- function(job) remembering(function(X) do.call(rbind, lapply(seq_len(ncol(pooled)), job, X)))
  study$typical <- by_stage(function(stage, X) stage_probabilities(study, stage, means(X, stage)))
  if (all(fit$between(fit$x) == 0)) {
    study$averaged <- study$typical
  } else if (max(table(logits$stage)) <= 3) {
    study$averaged <- by_stage(function(stage, X) {
      own <- logits$stage == stage
      if (!any(own)) return(stage_probabilities(study, stage, means(X, stage)))
      averages <- function(X, points) {
        weight <- exp(points$log_weight - rowSums(points$z^2) / 2)
        z <- t(points$z[weight > 1e-13, , drop = FALSE])
        weight <- weight[weight > 1e-13] / sum(weight)
        average <- remembering(function(at) {
          drop(stage_probabilities(study, stage, at$mean + root_of(at$between) %*% z) %*% weight)
        })
        vapply(seq_len(ncol(X)), function(k) average(list(
          mean = drop(means(X[, k], stage)), between = study$between(X[, k])[own, own, drop = FALSE])), numeric(nrow(pooled)))
      }
      first <- averages(X[, 1, drop = FALSE], trapezoid(sum(own)))
      if (ncol(X) == 1) return(first)
      # Further columns serve for slopes, for which a coarser grid will do.
      coarse <- averages(X, trapezoid(sum(own), c(61, 31, 17)[sum(own)]))
      coarse * ifelse(coarse[, 1] > 0, drop(first) / coarse[, 1], 1)
    })
  }
  study
}

# Stages that few studies have leave fewer degrees of freedom, combined as by Satterthwaite.
for_stages <- function(method, study, weights) {
  if (method$ci != "adjusted") return(method)
  each <- pmax(colSums(study$sizes > 0) - ncol(study$spec$x), 1)
  replace(method, "df", min(sum(weights)^2 / sum(weights^2 / each), method$df))
}

# A function for the share of some cells among others, where the true stages have given weights.
share_of <- function(fit, cells_at, totals, method, study = NULL) {
  p <- drop(cells_at(cbind(fit$x)))
  stage <- col(totals)
  function(cells, weights, among = stage > 0) {
    among <- among & weights[stage] > 0
    hit <- which(cells & among)
    miss <- which(!cells & among)
    mass <- function(P, which) colSums(P[which, , drop = FALSE] * weights[stage[which]])
    sums <- c(mass(cbind(p), hit), mass(cbind(p), miss))
    if (anyNA(sums) || sum(sums) == 0) return(list(estimate = NaN, se = NaN, lower = NaN, upper = NaN))
    if (all(sums > 0)) return(staging_interval(fit, for_stages(method, study, weights * (colSums(among) > 0)), function(X) {
      P <- cells_at(X)
      log(mass(P, hit) / mass(P, miss))
    }, plogis))
    # The exact limit for the empty cells, at the rate of the stage that was sampled least.
    empty <- if (sums[1] == 0) hit else miss
    reach <- 0
    if (length(empty)) {
      stages <- unique(stage[empty])
      weight <- sum(weights[stages])
      unseen <- weight * none_among(weight * min(totals[empty] / weights[stage[empty]]), method$level)
      reach <- unseen / (sum(sums) + if (all(among[, stages])) 0 else unseen)
    }
    if (sums[1] == 0) list(estimate = 0, se = NaN, lower = 0, upper = reach)
    else list(estimate = 1, se = NaN, lower = 1 - reach, upper = 1)
  }
}

# One value a cell, with the stages varying fastest.
each_cell <- function(study, job, from = 0) {
  grid <- expand.grid(stage = seq_len(ncol(study$pooled)), result = seq_len(nrow(study$pooled)))
  numbered(Map(job, grid$result, grid$stage), from)
}

only_stage <- function(study, stage) as.numeric(seq_len(ncol(study$pooled)) == stage)

as_labelled <- function(values, rows, columns) {
  table <- matrix(values, length(rows), byrow = TRUE)
  setNames(lapply(seq_along(rows), function(i) setNames(as.list(table[i, ]), columns)), rows)
}

outcome_numbers <- function(study, share) {
  view <- study$view
  if (all(view$side == 2)) return(list())
  weights <- c(lapply(seq_along(view$stages), only_stage, study = study), list(study$weights))
  names(weights) <- c(view$stages, if ("overall" %in% view$stages) "(overall)" else "overall")
  sides <- c(under = -1, correct = 0, over = 1, unstaged = if (any(view$side == 2)) 2)
  lapply(weights, function(w) lapply(sides, function(side) share(view$side == side, w)))
}

matrix_numbers <- function(study, kind, share) {
  first <- length(study$pooled) * (match(kind, c("typical", "averaged", "pooled")) - 1)
  cells <- each_cell(study, function(result, stage) share(row(study$pooled) == result, only_stage(study, stage)), first)
  values <- as_labelled(vapply(cells, `[[`, 0, "estimate"), study$view$results, study$view$stages)
  setNames(list(values, cells, setNames(list(outcome_numbers(study, share)), kind)), c(kind, "intervals", "accuracy"))
}

# The pooled counts as Poisson variables, which gives their shares multinomial errors.
pooled_numbers <- function(study) {
  pooled <- study$pooled
  y <- pooled[pooled > 0]
  fit <- list(x = log(y), C = diag(1 / y, length(y)), objective = function(x) sum(exp(x) - y * x),
              gradient = function(x) exp(x) - y)
  cells_at <- remembering(function(X) apply(X, 2, function(x) prop.table(replace(pooled, pooled > 0, exp(x)), 2)))
  totals <- matrix(colSums(pooled)[col(pooled)], nrow(pooled))
  share <- share_of(fit, cells_at, totals, method_of(study$spec, study$view, "wald"))
  matrix_numbers(study, "pooled", share)
}

model_numbers <- function(study, fit) {
  view <- study$view
  method <- method_of(study$spec, view)
  share <- share_of(fit, study$typical, study$totals, method, study)
  typical <- matrix_numbers(study, "typical", share)
  shifts <- study$term_shifts
  coefficients <- setNames(lapply(seq_along(shifts), function(i) {
    staging_interval(fit, method_of(study$spec, replace(view, "in_level", NULL)), function(X) drop(fit$to_params[i, ] %*% X) + shifts[i])
  }), view$terms)
  model <- c(typical, list(
    coefficients = coefficients,
    dichotomies = lapply(staging_cuts(view), function(cut) list(
      sensitivity = share(cut$positive, study$weights, cut$diseased),
      specificity = share(!cut$positive, study$weights, !cut$diseased))),
    predictive_values = each_cell(study, function(result, stage) {
      share(col(study$pooled) == stage, study$weights, row(study$pooled) == result)
    })))
  numbers <- list(model = model)
  if (!is.null(study$averaged)) {
    numbers$integrated <- matrix_numbers(study, "averaged", share_of(fit, study$averaged, study$totals, method, study))
  }
  numbers
}

# The main table of each other level: its under- and overstaging, or else its matrix.
level_numbers <- function(spec, model, view, fit) {
  levels <- lapply(other_levels(view$categories), function(each) {
    study <- staging_study(spec, model, modifyList(view, list(at = unlist(each$row), in_level = each$in_level)), fit)
    share <- share_of(fit, study$typical, study$totals, method_of(spec, study$view), study)
    if (all(view$side == 2)) matrix_numbers(study, "typical", share)["intervals"] else list(accuracy = list(typical = outcome_numbers(study, share)))
  })
  if (length(levels)) list(others = list(levels = levels))
}

estimate_numbers <- function(study, fit) {
  view <- study$view
  found <- estimate_of(fit)
  shifts <- study$term_shifts
  size <- length(fit$x)
  list(
    estimate = list(
      params = setNames(as.list(found$params + shifts), view$terms),
      bse = setNames(as.list(found$bse + 0 * shifts), view$terms),
      cov_re = as_labelled(found$cov_re, view$logits, view$logits),
      sd = setNames(as.list(sqrt(diag(fit$between(fit$x)))), view$logits), llf = fit$llf),
    criteria = of_kind("criterion", list(aic = 2 * size - 2 * fit$llf,
                                         bic = log(sum(study$sizes > 0)) * size - 2 * fit$llf, df_model = size))
  )
}

# Each cell's range in a new study. pydta takes `effective` draws.
new_study_numbers <- function(study, fit, draws = 16000, effective = 2^15) {
  level <- study$view$level
  spread <- study$between(fit$x) + study$to_means %*% fit$C %*% t(study$to_means)
  means <- drop(study$to_means %*% fit$x) + study$shift
  method <- method_of(study$spec, study$view)
  share <- share_of(fit, study$typical, study$totals, method_of(study$spec, study$view, "wald"))
  profiled <- function(result, stage) {
    own <- study$logits$stage == stage
    if (!is.null(fit$profiles)) fit$profiles(for_stages(method, study, only_stage(study, stage)), function(X) apply(X, 2, function(x) {
      at <- head(x, length(fit$x))
      logits <- (study$to_means %*% at + study$shift)[own] + root_of(study$between(at)[own, own, drop = FALSE]) %*% tail(x, sum(own))
      p <- stage_probabilities(study, stage, logits)
      log(p[result] / sum(p[-result]))
    }), plogis, sum(own))
  }
  drawn <- lapply(seq_len(ncol(study$pooled)), function(stage) {
    own <- study$logits$stage == stage
    df <- sum(study$sizes[, stage] > 0) - ncol(study$spec$x) - 1
    if (df < 1) return(NULL)
    widen <- qt((1 + level) / 2, df) / qnorm((1 + level) / 2)
    z <- matrix(rnorm(draws * sum(own)), sum(own), draws)
    stage_probabilities(study, stage, means[own] + widen * root_of(spread[own, own, drop = FALSE]) %*% z)
  })
  list(prediction = each_cell(study, function(result, stage) {
    p <- drawn[[stage]]
    if (is.null(p) || anyNA(p)) return(list(median = NaN, lower = NaN, upper = NaN))
    typical <- share(row(study$pooled) == result, only_stage(study, stage))
    found <- if (typical$estimate %in% 0:1) typical else {
      interval(list(x = p[, 1], draws = p, effective = effective), list(ci = "draws", level = level), function(P) P[result, ])
    }
    if (is_profiled(method) && !typical$estimate %in% 0:1) {
      ends <- profiled(result, stage)
      found <- list(estimate = found$estimate, lower = ends$lower, upper = ends$upper, mcse = found$mcse["estimate"])
    }
    limits <- function(x) list(median = x$estimate, lower = x$lower, upper = x$upper)
    c(limits(found), if (!is.null(found$mcse)) list(mcse = limits(found$mcse)))
  }))
}

# What needs no model.
count_staging <- function(spec, view) {
  counts <- cell_array(spec)
  study <- list(spec = spec, view = view, pooled = apply(counts, 2:3, sum))
  study$weights <- colSums(study$pooled) / sum(counts)
  list(printed = list(
    counted = c(list(study_count = nrow(counts), participants = sum(counts), prevalence = setNames(as.list(study$weights), view$stages)),
                if (length(view$categories)) list(levels = level_evidence(view$categories, rowSums(counts)))),
    pooled = pooled_numbers(study)))
}
