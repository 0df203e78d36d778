# The numbers that a fit to several thresholds prints, under pydta's keys.
# uses: intervals, curve, clinical

# The two groups' distributions in the typical study. In each column of X, the parameters may be
# followed by a new study's effects, and those by free tails. Each law takes w with one row a column.
marker_of <- function(model, X, covariates) {
  beta <- coefficients_of(model, X)
  at <- lapply(centres_of(model, beta, rbind(covariates)), c)
  own <- model$p + model$size
  if (nrow(X) > own) at <- Map(function(centre, A) centre + rowSums(A * t(X[own + seq_len(model$q), , drop = FALSE])), at, loadings_of(model, X))
  last <- own + model$q
  laws <- lapply(1:2, function(group) if (nrow(X) > last) with_tails(model$law, X[last + group, ], X[last + 2 + group, ]) else model$law)
  list(beta = beta, location = at[1:2], scale = lapply(at[3:4], exp), laws = laws)
}

# An interval that reaches as far as that of the fit with free tails, whose coefficients end with them.
with_wider_limits <- function(found, model, wider, method, f, back) {
  tails <- model$p + 1:4
  translated <- function(X) f(rbind(X[-tails, , drop = FALSE], matrix(0, model$p + model$size + model$q + 4 - nrow(X), ncol(X)), X[tails, , drop = FALSE]))
  other <- interval(wider, method, translated, back)
  ends <- intersect(names(found), names(other))
  found$lower <- if ("lower" %in% ends) min(found$lower, other$lower)
  found$upper <- if ("upper" %in% ends) max(found$upper, other$upper)
  found
}

# Whether the correct results of a margin are those below the threshold.
correct_below <- function(model, margin) (model$direction == "higher") == (margin == 2)

# A margin's correct results, or its wrong ones, as (thresholds, columns).
share_at <- function(model, marker, margin, thresholds, correct = TRUE) {
  w <- (t(cuts_of(model, marker$beta, thresholds, margin)) - marker$location[[margin]]) / marker$scale[[margin]]
  t(marker$laws[[margin]]$p(w, lower.tail = correct_below(model, margin) == correct))
}

# The thresholds whose free cut points matter to the likelihood: in each group, someone is in a cell beside them.
placed_levels <- function(model) {
  beside <- unlist(model$cells[model$cells$y > 0, c("from", "to")])
  used <- matrix(seq_len(2 * nrow(model$tables)) %in% beside, ncol = 2)
  model$levels[rowSums(rowsum(1 * used, model$tables$threshold) > 0) == 2]
}

mean_sensitivity <- function(model, marker, from, to) {
  if (model$transform == "ordinal") {
    rates <- lapply(1:2, function(margin) share_at(model, marker, margin, placed_levels(model), margin == 1))
    return(vapply(seq_len(ncol(marker$beta)), function(i) {
      x <- c(0, sort(rates[[2]][, i]), 1)
      knots <- sort(c(from, to, x[x > from & x < to]))
      y <- approx(x, c(0, sort(rates[[1]][, i]), 1), knots, ties = "ordered")$y
      sum(diff(knots) * (y[-1] + head(y, -1)) / 2) / (to - from)
    }, 0))
  }
  lower <- model$direction == "lower"
  height <- function(t) {
    cut <- marker$location[[2]] + marker$scale[[2]] * marker$laws[[2]]$q(plogis(t), lower.tail = lower)
    marker$laws[[1]]$p((cut - marker$location[[1]]) / marker$scale[[1]], lower.tail = lower)
  }
  ends <- lapply(c(from, to), function(end) rep(qlogis(end), ncol(marker$beta)))
  over_logits(height, ends[[1]], ends[[2]]) / (to - from)
}

# The mean over studies, on a grid of the group's location and log scale.
averaged_share <- function(model, X, covariates, margin, threshold) {
  rule <- hermite_rule(40)
  weight <- exp(rule$log_weight + dnorm(rule$z, log = TRUE))
  marker <- marker_of(model, X, covariates)
  distance <- c(cuts_of(model, marker$beta, threshold, margin)) - marker$location[[margin]]
  A <- loadings_of(model, X)
  vapply(seq_len(ncol(X)), function(i) {
    split <- svd(rbind(A[[margin]][i, ], A[[margin + 2]][i, ]))
    effects <- split$u %*% (split$d * t(expand.grid(rule$z, rule$z)))
    w <- (distance[i] - effects[1, ]) / (marker$scale[[margin]][i] * exp(effects[2, ]))
    law <- marker_of(model, X[, i, drop = FALSE], covariates)$laws[[margin]]
    sum(outer(weight, weight) * law$p(w, lower.tail = correct_below(model, margin)))
  }, 0)
}

# The threshold that meets shown$aim, on a scale that is not ordinal.
chosen_threshold <- function(model, shown, estimate, x) {
  unit <- mean(model$units[1:2])
  logarithmic <- model$transform != "identity"
  forward <- function(threshold) (if (logarithmic) log(threshold + model$shift) else threshold + model$shift) / unit
  back <- function(at) (if (logarithmic) exp(at * unit) else at * unit) - model$shift
  ends <- forward(range(model$levels))
  margin <- match(shown$aim, c("sensitivity", "specificity"))
  # A percentile's Monte Carlo error says little once it is rounded to a whole score.
  settled <- function(found) if (model$shift && !is.null(found$mcse)) found["estimate"] else found
  each_column <- function(solve) function(X) apply(X, 2, function(x) solve(marker_of(model, cbind(x), shown$covariates)))
  if (!is.na(margin)) {
    reaching <- function(marker) uniroot(function(at) c(share_at(model, marker, margin, back(at))) - shown$value, ends, extendInt = "yes", tol = 1e-13)$root
    found <- settled(estimate(each_column(reaching), back))
    whole <- if (correct_below(model, margin)) ceiling else floor
    return(if (model$shift) c(lapply(found[names(found) != "se"], whole), found[names(found) == "se"]) else found)
  }
  merit <- function(marker, at) c(shown$value * share_at(model, marker, 1, back(at)) + (1 - shown$value) * share_at(model, marker, 2, back(at)))
  grid <- seq(ends[1], ends[2], length.out = 61)
  best <- each_column(function(marker) {
    around <- grid[which.max(merit(marker, grid))] + c(-4, 4) * diff(grid[1:2])
    rise <- function(at) diff(merit(marker, at + c(-1e-3, 1e-3)))
    if (rise(around[1]) <= 0) around[1] else if (rise(around[2]) >= 0) around[2] else uniroot(rise, around, tol = 1e-12)$root
  })
  centre <- best(cbind(x))
  if (centre <= ends[1] || centre >= ends[2]) return(list(estimate = range(model$levels)[1 + (centre >= ends[2])]))
  found <- settled(estimate(best, back))
  for (end in intersect(c("lower", "upper"), names(found))) found[[end]] <- min(max(found[[end]], min(model$levels)), max(model$levels))
  if (!model$shift) return(found)
  beside <- c(floor(found$estimate), ceiling(found$estimate))
  whole <- beside[which.max(merit(marker_of(model, cbind(x), shown$covariates), forward(beside)))]
  c(list(estimate = whole), Filter(length, list(se = found$se, lower = pmin(round(c(found$lower, numeric())), whole), upper = pmax(round(c(found$upper, numeric())), whole))))
}

# The same among free cut points. The best one's limits span those that a t test does not find worse.
chosen_level <- function(model, shown, fit, method) {
  levels <- placed_levels(model)
  rates <- function(X, margin) share_at(model, marker_of(model, X, shown$covariates), margin, levels)
  margin <- match(shown$aim, c("sensitivity", "specificity"))
  if (!is.na(margin)) return(list(estimate = (if (correct_below(model, margin)) min else max)(levels[rates(cbind(fit$x), margin) >= shown$value])))
  merit <- function(X) shown$value * rates(X, 1) + (1 - shown$value) * rates(X, 2)
  best <- which.max(merit(cbind(fit$x)))
  rivals <- Filter(function(i) interval(fit, replace(method, "ci", "t"), function(X) merit(X)[i, ] - merit(X)[best, ])$upper >= 0, seq_along(levels))
  list(estimate = levels[best], lower = levels[min(rivals)], upper = levels[max(rivals)])
}

# `brief` gives only what the table of levels has.
threshold_numbers <- function(model, fit, values, shown, brief = FALSE) {
  shown$covariates <- unlist(shown$covariates)
  whole <- list(ci = shown$ci, level = shown$level, df = max(model$k - ncol(model$X), 1), means = ncol(model$X))
  method <- in_level(whole, model$spreads, max(shown$in_level, 1))
  least <- in_level(whole, model$spreads)
  model$block <- model$spreads$block[max(shown$in_level, 1)]
  estimate <- function(f, back = identity, under = fit, how = method, wider = fit$wider) {
    found <- interval(c(under, if (how$ci == "bootstrap") fit$bootstrap), how, f, back)
    if (how$ci == "adjusted" && !is.null(wider)) with_wider_limits(found, model, wider, how, f, back) else found
  }
  marker <- function(X) marker_of(model, X, shown$covariates)
  logs <- function(threshold, margin, correct = TRUE) function(X) c(log(share_at(model, marker(X), margin, threshold, correct)))
  less <- function(f, g) function(X) f(X) - g(X)
  logit_at <- function(threshold, margin) less(logs(threshold, margin), logs(threshold, margin, FALSE))
  margins <- function(f, prefix = "") setNames(lapply(1:2, f), paste0(prefix, c("sensitivity", "specificity")))
  rates <- function(threshold, prefix = "", ...) margins(function(margin) estimate(logit_at(threshold, margin), plogis, ...), prefix)
  first <- model$tables[!duplicated(model$tables$study), ]
  people <- first
  for (each in shown$categories) if (each$is_main) people <- first[first$study %in% unlist(each$members), ]

  point <- function(threshold) {
    ratios <- lapply(list(lr_positive = less(logs(threshold, 1), logs(threshold, 2, FALSE)), lr_negative = less(logs(threshold, 1, FALSE), logs(threshold, 2)),
                          dor = function(X) logit_at(threshold, 1)(X) + logit_at(threshold, 2)(X)), estimate, exp)
    found <- c(rates(threshold), lapply(ratios, of_kind, kind = "ratio"),
               list(wald = rates(threshold, how = replace(method, "ci", "wald"))))
    if (brief) return(found)
    if (fit$varies) {
      new <- lapply(Filter(length, list(own = fit, wider = fit$wider)), function(each) {
        extended <- with_new_study(each$full, model$q)
        c(extended, list(full = extended))
      })
      how <- replace(method, "ci", if (shown$ci == "profile") "profile" else "adjusted")
      found <- c(found, lapply(rates(threshold, "prediction_", new$own, how, new$wider), function(each) each[names(each) != "se"]))
      if (shown$detailed) found <- c(found, margins(function(margin) estimate(function(X) qlogis(averaged_share(model, X, shown$covariates, margin, threshold)), plogis), "averaged_"))
    }
    prevalences <- unlist(shown$prevalences)
    c(found, list(per_1000 = unlist(lapply(prevalences, findings_per_1000, list(people = people), found[1:2]), FALSE),
                  predictive_values = lapply(prevalences, after_testing, ratios[1:2])))
  }

  area <- function(ends) estimate(function(X) qlogis(mean_sensitivity(model, marker(X), ends[1], ends[2])), plogis)
  main <- list(points = lapply(unlist(shown$thresholds), function(threshold) c(point(threshold), list(threshold = list(estimate = threshold)))))
  if (length(model$levels) > 1) {
    main$auc <- area(0:1)
    best <- if (model$transform == "ordinal") chosen_level(model, shown, fit, method) else chosen_threshold(model, shown, estimate, fit$x)
    if (is.finite(best$estimate)) main$optimal <- c(point(best$estimate), list(threshold = if (min(model$levels) > 0) of_kind("ratio", best) else best))
  }
  if (brief) return(main)

  names <- unlist(shown$coefficients)
  effects <- unlist(shown$effects)
  labelled <- function(M, labels) setNames(lapply(seq_along(labels), function(i) as.list(setNames(M[i, ], labels))), labels)
  coefficient <- function(i) {
    unit <- if (i <= model$means) mean(model$units[1:2]) else 1
    f <- function(X) coefficients_of(model, X)[i, ] / unit
    how <- if (model$transform == "ordinal" && i > model$means && is_profiled(least)) replace(least, "ci", "t") else least
    c(estimate(f, function(value) value * unit, how = how, wider = NULL), if (i > 2 && i <= model$means && shown$ci != "bootstrap") list(p = p_value(fit, least, f)))
  }
  sd <- sqrt(diag(values$cov_re))
  linked <- model$pairs[model$pairs[, 1] != model$pairs[, 2], , drop = FALSE]
  covariances <- function(M, labels, errors) Map(function(row, error) c(row, list(.kind = "covariance", .scale = as.list(setNames(error * errors, labels)))), labelled(M, labels), errors)
  found <- list(
    n_studies = model$k, n_tables = nrow(model$tables), lowest = min(model$levels), highest = max(model$levels),
    diseased = sum(first$TP + first$FN), healthy = sum(first$FP + first$TN), llf = fit$llf,
    params = as.list(setNames(values$params, names)), coefficients = setNames(lapply(seq_along(names), coefficient), names),
    cov_re = covariances(values$cov_re, effects, pmax(sd, 0.1 * model$units[seq_along(sd)])), sd = as.list(setNames(sd, effects)),
    correlation = of_kind("correlation", setNames(values$cov_re[linked] / (sd[linked[, 1]] * sd[linked[, 2]]), paste(effects[linked[, 2]], effects[linked[, 1]], sep = ", ")[seq_len(nrow(linked))])))
  found <- c(found, main)
  if (shown$ci != "bootstrap") found <- c(found, list(bse = as.list(setNames(values$bse, names)), cov_params = covariances(values$cov_params, names, values$bse)))
  # A coefficient about which the counts say nothing has no value to compare.
  known <- names[model$transform != "ordinal" | values$bse <= 30]
  for (part in intersect(c("params", "coefficients", "bse", "cov_params"), names(found))) found[[part]] <- found[[part]][known]
  found$cov_params <- if (!is.null(found$cov_params)) lapply(found$cov_params, function(row) row[c(known, ".kind", ".scale")])
  placed <- if (model$transform == "ordinal") placed_levels(model) else model$levels
  marks <- if (length(placed) <= 5) placed else unique(quantile(model$tables$threshold[model$tables$threshold %in% placed], (1:5 - 0.5) / 5, type = 1, names = FALSE))
  found$accuracy <- lapply(marks, function(threshold) c(list(threshold = threshold), rates(threshold)))
  if (length(model$levels) > 1 && shown$detailed) found$partial_auc <- area(range(share_at(model, marker(cbind(fit$x)), 2, range(placed), FALSE)))
  if (length(shown$categories)) {
    others <- if (shown$detailed) lapply(other_levels(shown$categories), function(each)
      threshold_numbers(model, fit, values, modifyList(shown, list(covariates = unlist(each$row), in_level = each$in_level)), TRUE))
    found$levels <- modifyList(level_evidence(shown$categories, rowSums(first[order(first$study), c("TP", "FP", "FN", "TN")])), as.list(others))
  }
  if (shown$detailed) found$fitted <- fitted_tables(model, fit$x)
  criteria <- -2 * fit$llf + length(fit$x) * c(aic = 2, bic = log(sum(model$total > 0)))
  list(main = found, criteria = of_kind("criterion", criteria))
}

fitted_tables <- function(model, x) {
  mode <- study_modes(model, cbind(x))
  eta <- Map(function(centre, A) (c(centre) + rowSums(A * mode$u))[model$tables$study], mode$centres, mode$A)
  cuts <- matrix(mode$cuts, ncol = 2)
  if (model$transform == "ordinal") cuts[!model$tables$threshold %in% placed_levels(model), ] <- NaN
  fitted <- function(margin) model$law$p((cuts[, margin] - eta[[margin]]) / exp(eta[[margin + 2]]), lower.tail = correct_below(model, margin))
  by_row(cbind(model$tables[-1], sensitivity = model$tables$TP / model$total[, 1], specificity = model$tables$TN / model$total[, 2],
               fitted_sensitivity = fitted(1), fitted_specificity = fitted(2)))
}
