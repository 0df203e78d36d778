# ROC curves by pROC. `data` has the columns truth (0 or 1) and marker.
# packages: pROC, metafor
# uses: estimates, pooled_profile, single_score

# pROC refuses infinite values; ranks give the same curve.
finite <- function(marker) if (all(is.finite(marker))) marker else rank(marker)

curve_of <- function(data, direction = "higher") {
  pROC::roc(data$truth, finite(data$marker), levels = c(0, 1), quiet = TRUE,
            direction = if (direction == "higher") "<" else ">")
}

# From the cut-off at which nobody is positive.
points_of <- function(curve) {
  rows <- order(curve$sensitivities, -curve$specificities)
  data.frame(sensitivity = curve$sensitivities[rows], specificity = curve$specificities[rows])
}

area <- function(curve, ci, level) {
  if (ci == "score") return(score_limits(whole_area(curve), level))
  out <- list(estimate = as.numeric(curve$auc))
  if (min(length(curve$cases), length(curve$controls)) < 2) return(out)
  se <- sqrt(suppressWarnings(pROC::var(curve, method = "delong")))
  if (ci == "bootstrap" || se < 1e-14) return(out)
  ends <- if (ci == "wald") {
    as.numeric(pROC::ci.auc(curve, conf.level = level, method = "delong"))[c(1, 3)]
  } else {
    half <- stats::qnorm((1 + level) / 2) * se / (out$estimate * (1 - out$estimate))
    stats::plogis(stats::qlogis(out$estimate) + c(-half, half))
  }
  c(out, se = se, lower = ends[1], upper = ends[2])
}

# Of a percentile limit: that of a normal sample's quantile.
percentile_error <- function(ends, level, draws) {
  z <- stats::qnorm((1 + level) / 2)
  diff(ends) / (2 * z) * sqrt((1 - level^2) / 4 / draws) / stats::dnorm(z)
}

# As `area`, with bootstrap limits, and score limits where DeLong's variance gives none.
printed_area <- function(curve, ci, level, draws = NULL) {
  out <- area(curve, if (ci == "bootstrap") "wald" else ci, level)
  m <- length(curve$cases); n <- length(curve$controls)
  if (is.null(out$se)) return(score_limits(whole_area(curve), level))
  if (ci != "bootstrap") return(out)
  ends <- as.numeric(pROC::ci.auc(curve, conf.level = level, method = "bootstrap", boot.n = draws))[c(1, 3)]
  # Both sides resample, and an area moves in steps of one pair.
  error <- sqrt(2 * percentile_error(ends, level, draws)^2 + (m * n)^-2)
  c(limits(c(out$estimate, ends)), list(mcse = list(lower = error, upper = error)))
}

printed_curve <- function(curve, ci, level, draws, given) {
  a <- as.numeric(curve$auc); m <- length(curve$cases); n <- length(curve$controls)
  hanley <- sqrt(hanley_mcneil(a, m, n))
  null <- sqrt(stats::var(rank(curve$predictor)) / (m * n * (m + n)))
  chance <- lapply(list(sqrt(whole_area(curve)$at(0.5)), null, area(curve, "wald", level)$se, hanley), function(se) {
    if (isTRUE(se > 0)) list(se = se, statistic = (a - 0.5) / se, p = 2 * stats::pnorm(-abs(a - 0.5) / se))
  })
  by_hanley <- if (hanley > 0) lapply(wald_limits(a, hanley, level), function(x) min(max(x, 0), 1)) else
    score_limits(score_area(a, 0, min(m, n)), level)
  list(n_diseased = m, n_healthy = n, n_missing = given - m - n, auc = printed_area(curve, ci, level, draws),
       auc_wald = printed_area(curve, "wald", level), auc_hanley_mcneil = by_hanley, chance = chance,
       statistic = chance[[if (ci == "score") 1 else 2]]$statistic)
}

# Every cut-off, from that at which nobody is positive, with pROC's counts.
cutoff_table <- function(data, direction) {
  higher <- direction == "higher"
  counts <- pROC::coords(curve_of(data, direction), "all", ret = c("tp", "fp", "fn", "tn"))
  counts <- stats::setNames(round(counts[order(counts$tp + counts$fp), ]), c("TP", "FP", "FN", "TN"))
  threshold <- c(if (higher) Inf else -Inf, sort(unique(data$marker), decreasing = higher))
  within(cbind(threshold, counts), {
    sensitivity <- TP / (TP + FN); specificity <- TN / (TN + FP); youden <- sensitivity + specificity - 1
    ppv <- TP / (TP + FP); npv <- TN / (TN + FN)
    lr_positive <- sensitivity / (FP / (FP + TN)); lr_negative <- FN / (TP + FN) / specificity
  })
}

cutoff_rows <- function(data, direction, level) {
  list(printed = list(table = lapply(records(cutoff_table(data, direction)), function(row) with(row, c(
    row, threshold.value = threshold, in_row(sensitivity = share(TP, TP + FN, "wilson", level))[2:3],
    in_row(specificity = share(TN, TN + FP, "wilson", level))[2:3])))))
}

# Among the cut-offs that meet the rule: the highest Youden's index, and then the most specific.
printed_cutoff <- function(data, direction, kind, value, prevalence) {
  table <- cutoff_table(data, direction)
  merit <- with(table, switch(kind,
    youden = youden, equal = -abs(sensitivity - specificity),
    threshold = seq_along(threshold) == 1 + sum(if (direction == "higher") threshold[-1] >= value else threshold[-1] <= value),
    sensitivity = ifelse(sensitivity >= value - 1e-12, specificity, -1),
    specificity = ifelse(specificity >= value - 1e-12, sensitivity, -1),
    cost_ratio = -value * prevalence * (1 - sensitivity) - (1 - prevalence) * (1 - specificity)))
  best <- which(merit >= max(merit) - 1e-13)
  if (kind != "cost_ratio") best <- best[table$youden[best] >= max(table$youden[best]) - 1e-13]
  ties <- if (kind == "threshold") value else table$threshold[best]
  list(threshold = ties[1], ties = as.list(ties), nearest_negative = table$threshold[best[1] + 1],
       table = cell_counts(unname(unlist(table[best[1], c("TP", "FP", "FN", "TN")]))))
}

# `given` counts the rows before any was left out.
whole <- function(data, direction, ci, level, rows, given, draws = NULL) {
  curve <- curve_of(data, direction)
  a <- as.numeric(curve$auc); m <- length(curve$cases); n <- length(curve$controls)
  part <- function(focus) as.numeric(
    pROC::auc(curve, partial.auc = c(1, 0.8), partial.auc.focus = focus))
  points <- points_of(curve)
  ranks <- rank(data$marker)
  test <- stats::wilcox.test(ranks[data$truth == 1], ranks[data$truth == 0], exact = FALSE,
                             correct = FALSE)
  out <- list(auc = area(curve, ci, level), hanley_mcneil_se = sqrt(hanley_mcneil(a, m, n)),
              printed = printed_curve(curve, ci, level, draws, given),
              cutoffs = nrow(points), curve = points[rows, ],
              partial_by_specificity = part("specificity"), partial_by_sensitivity = part("sensitivity"))
  # R has no p-value for a constant marker.
  if (nrow(points) > 2) out$p <- test$p.value
  if (ci == "score") out$p <- out$printed$chance[[1]]$p
  out
}

# Where cut-offs tie, they share the criterion, so that is what is compared.
chosen <- function(data, direction, kind, value = NULL, prevalence = NULL) {
  if (is.null(prevalence)) prevalence <- mean(data$truth)
  printed <- list(printed = printed_cutoff(data, direction, kind, value, prevalence))
  if (kind == "threshold") {
    called <- if (direction == "higher") data$marker >= value else data$marker <= value
    return(c(printed, sensitivity = mean(called[data$truth == 1]),
                specificity = mean(!called[data$truth == 0])))
  }
  curve <- curve_of(data, direction)
  points <- points_of(curve)
  best <- function(weights) pROC::coords(curve, "best", best.method = "youden",
    best.weights = weights, ret = c("sensitivity", "specificity"))[1, ]
  c(printed, switch(kind,
    youden = list(youden = sum(best(c(1, 0.5))) - 1),
    cost_ratio = list(cost = with(best(c(value, prevalence)),
      value * prevalence * (1 - sensitivity) + (1 - prevalence) * (1 - specificity))),
    equal = list(gap = min(abs(points$sensitivity - points$specificity))),
    sensitivity = list(specificity = max(points$specificity[points$sensitivity >= value - 1e-12])),
    specificity = list(sensitivity = max(points$sensitivity[points$specificity >= value - 1e-12]))))
}

pooled_area <- function(curves, level) with(at_mean_area(curves), {
  y <- qlogis(pmin(pmax(seen, 0.25 / (sizes + 1)), 1 - 0.25 / (sizes + 1)))
  v <- variances / (mean * (1 - mean))^2
  fit <- metafor::rma(y, v, control = list(threshold = 1e-12, maxiter = 10000, stepadj = 0.5))
  ends <- profile_ends(at_maximum(normal_studies(y, v)), level, adjusted = TRUE)
  c(limits(plogis(c(fit$beta, ends))), se = dlogis(c(fit$beta)) * fit$se)
})

pooled_subgroups <- function(data, direction, level, ...) {
  both <- Filter(function(part) length(unique(part$truth)) == 2, split(data, data$group))
  list(pooled_auc = pooled_area(lapply(both, curve_of, direction), level))
}

# `data` also has group (from 1) and called (0 or 1, at the common cut-off).
subgroups <- function(data, direction, ci, level, groups, draws = NULL) {
  both <- Filter(function(part) length(unique(part$truth)) == 2, split(data, data$group))
  curves <- lapply(both, curve_of, direction)
  areas <- Filter(function(a) !is.null(a$se), lapply(curves, area, "wald", level))
  if (ci == "score" && length(curves)) {
    areas <- with(at_mean_area(curves), Map(function(a, v) list(estimate = a, se = sqrt(v)), seen, variances))
    areas <- Filter(function(a) a$se > 0, areas)
  }
  alike <- function(part) {
    counts <- table(part$group, part$called)
    if (min(dim(counts)) < 2) return(list(df = 0))
    test <- suppressWarnings(stats::chisq.test(counts, correct = FALSE))
    list(statistic = test$statistic[[1]], df = test$parameter[[1]], p = test$p.value)
  }
  equal_areas <- if (length(areas) < 2) list(df = 0) else {
    column <- function(name) vapply(areas, `[[`, 0, name)
    fit <- stats::lm(column("estimate") ~ 1, weights = column("se")^-2)
    list(statistic = stats::deviance(fit), df = length(areas) - 1,
         p = stats::pchisq(stats::deviance(fit), length(areas) - 1, lower.tail = FALSE))
  }
  tests <- list(auc = equal_areas, sensitivity = alike(data[data$truth == 1, ]),
                specificity = alike(data[data$truth == 0, ]))
  rows <- lapply(seq_len(groups), function(i) {
    k <- with(data[data$group == i, ], list(TP = sum(truth & called), FP = sum(!truth & called),
                                            FN = sum(truth & !called), TN = sum(!truth & !called)))
    curve <- curves[[as.character(i)]]
    c(k, if (!is.null(curve)) in_row(auc = printed_area(curve, ci, level, draws)), in_row(
      sensitivity = share(k$TP, k$TP + k$FN, "wilson", level), specificity = share(k$TN, k$TN + k$FP, "wilson", level)))
  })
  list(groups = length(curves),
       auc = if (length(curves)) stats::setNames(lapply(curves, area, ci, level), seq_along(curves)),
       p = lapply(tests, `[[`, "p"), printed = list(table = rows, tests = unname(tests)))
}

comparison <- function(first, second, directions, paired, level, intervals, draws, ci) {
  curves <- list(curve_of(first, directions[1]), curve_of(second, directions[2]))
  test <- pROC::roc.test(curves[[1]], curves[[2]], method = "delong", paired = paired,
                         conf.level = level)
  areas <- unname(test$estimate)
  out <- list(first = list(estimate = areas[1]), second = list(estimate = areas[2]),
              difference = list(estimate = areas[1] - areas[2]))
  out$printed <- stats::setNames(Map(function(curve, ci, draws) c(
    printed_area(curve, ci, level, draws), n_diseased = length(curve$cases), n_healthy = length(curve$controls)
  ), curves, intervals, draws), c("first", "second"))
  if (ci == "score") return(utils::modifyList(out, score_difference(curves, paired, level)))
  if (!is.finite(test$statistic)) return(out)
  variance <- sum(suppressWarnings(sapply(curves, pROC::var, method = "delong")))
  if (!paired && variance > 0) {
    ends <- wald_limits(areas[1] - areas[2], sqrt(variance), level, unname(test$parameter))
    out$difference <- lapply(ends, function(x) min(max(x, -1), 1))
  }
  if (paired && diff(test$conf.int) > 0) {
    out$difference[c("lower", "upper")] <- pmin(pmax(test$conf.int, -1), 1)
    out$difference$se <- diff(test$conf.int) / (2 * stats::qnorm((1 + level) / 2))
  }
  c(out, statistic = unname(test$statistic), p = test$p.value, df = unname(test$parameter))
}

# `data` also has the `second` marker, and the `group` within which the two are compared.
pooled_comparison <- function(data, directions, level, intervals, draws) {
  pairs <- unname(lapply(split(data, data$group), function(part) list(
    curve_of(part, directions[1]), curve_of(transform(part, marker = second), directions[2]))))
  each <- lapply(pairs, function(pair) score_difference(pair, TRUE, level)$difference)
  y <- sapply(each, `[[`, "estimate")
  v <- sapply(each, function(d) (d$upper - d$lower) / (2 * stats::qnorm((1 + level) / 2)))^2
  fit <- metafor::rma(y, v, control = list(threshold = 1e-12, maxiter = 10000, stepadj = 0.5))
  model <- at_maximum(normal_studies(y, v))
  at_zero <- optimize(function(tau) model$loglik(0, tau), c(0, 3), maximum = TRUE, tol = 1e-10)
  found <- 2 * (model$llf - max(at_zero$objective, model$loglik(0, 0)))
  share <- between_share(found, model$mean^2 * model$information(model$mean))
  # The test rejects at the level whose critical value is the statistic.
  excess <- function(z) found - critical_statistic(
    list(varies = TRUE), list(ci = "adjusted", level = stats::plogis(z), df = model$k - 1, means = 1), share)
  p <- stats::plogis(-stats::uniroot(excess, c(-2, 2), extendInt = "downX", tol = 1e-10)$root)
  ends <- profile_ends(model, level, adjusted = TRUE)
  rows <- Map(function(pair, difference) list(
    first = printed_area(pair[[1]], intervals[1], level, draws[1]),
    second = printed_area(pair[[2]], intervals[2], level, draws[2]), difference = difference), pairs, each)
  list(first = pooled_area(lapply(pairs, `[[`, 1), level), second = pooled_area(lapply(pairs, `[[`, 2), level),
       difference = c(limits(pmin(pmax(c(fit$beta, ends), -1), 1)), se = fit$se), p = p,
       printed = list(table = stats::setNames(rows, seq_along(rows) - 1)))
}

readings <- function(data, specificity, sensitivity, range) {
  curve <- curve_of(data)
  at <- function(x, input, ret) pROC::coords(curve, x, input = input, ret = ret)[[ret]]
  part <- function(focus, correct) as.numeric(pROC::auc(
    curve, partial.auc = range, partial.auc.focus = focus, partial.auc.correct = correct))
  list(sensitivity_at = at(specificity, "specificity", "sensitivity"),
       specificity_at = at(sensitivity, "sensitivity", "specificity"),
       partial = c(part("specificity", FALSE), part("sensitivity", FALSE)),
       standardised = c(part("specificity", TRUE), part("sensitivity", TRUE)))
}

score_readings <- function(data, specificity, sensitivity, range) {
  both <- list(curve_of(data), curve_of(data.frame(truth = 1 - data$truth, marker = -data$marker)))
  height <- function(curve, at) score_height(points_of(curve), length(curve$cases), length(curve$controls), 1 - at, 0.95)
  part <- function(curve) score_partial(curve, points_of(curve), sort(1 - range), 0.95)
  list(sensitivity_at = height(both[[1]], specificity), specificity_at = height(both[[2]], sensitivity),
       by_specificity = part(both[[1]]), by_sensitivity = part(both[[2]]))
}

# pROC's percentile limits.
resampled <- function(data, draws) {
  curve <- curve_of(data)
  part <- pROC::roc(data$truth, data$marker, levels = c(0, 1), direction = "<",
                    partial.auc = c(1, 0.8))
  ends <- lapply(list(
    auc = pROC::ci.auc(curve, method = "bootstrap", boot.n = draws),
    partial_auc = pROC::ci.auc(part, method = "bootstrap", boot.n = draws),
    sensitivity_at = pROC::ci.se(curve, specificities = 0.8, boot.n = draws)
  ), function(x) as.numeric(x)[c(1, 3)])
  c(ends, list(mcse = lapply(ends, percentile_error, 0.95, draws)))
}

# For the generated cohort: each site's TP, FP, FN and TN.
tables <- function(data, threshold) {
  cells <- interaction(data$truth == 0, data$rating < threshold)
  counts <- table(data$site, cells)
  list(labels = rownames(counts), counts = unclass(counts))
}
