# ROC curves by pROC. `data` has the columns truth (0 or 1) and marker.
# packages: pROC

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

whole <- function(data, direction, ci, level, rows) {
  curve <- curve_of(data, direction)
  a <- as.numeric(curve$auc); m <- length(curve$cases); n <- length(curve$controls)
  part <- function(focus) as.numeric(
    pROC::auc(curve, partial.auc = c(1, 0.8), partial.auc.focus = focus))
  points <- points_of(curve)
  spread <- a * (1 - a) + (m - 1) * (a / (2 - a) - a^2) + (n - 1) * (2 * a^2 / (1 + a) - a^2)
  ranks <- rank(data$marker)
  test <- stats::wilcox.test(ranks[data$truth == 1], ranks[data$truth == 0], exact = FALSE,
                             correct = FALSE)
  out <- list(auc = area(curve, ci, level), hanley_mcneil_se = sqrt(spread / (m * n)),
              cutoffs = nrow(points), curve = points[rows, ],
              partial_by_specificity = part("specificity"), partial_by_sensitivity = part("sensitivity"))
  # R has no p-value for a constant marker.
  if (nrow(points) > 2) out$p <- test$p.value
  out
}

# Where cut-offs tie, they share the criterion, so that is what is compared.
chosen <- function(data, direction, kind, value = NULL, prevalence = NULL) {
  if (kind == "threshold") {
    called <- if (direction == "higher") data$marker >= value else data$marker <= value
    return(list(sensitivity = mean(called[data$truth == 1]),
                specificity = mean(!called[data$truth == 0])))
  }
  curve <- curve_of(data, direction)
  points <- points_of(curve)
  best <- function(weights) pROC::coords(curve, "best", best.method = "youden",
    best.weights = weights, ret = c("sensitivity", "specificity"))[1, ]
  if (is.null(prevalence)) prevalence <- mean(data$truth)
  switch(kind,
    youden = list(youden = sum(best(c(1, 0.5))) - 1),
    cost_ratio = list(cost = with(best(c(value, prevalence)),
      value * prevalence * (1 - sensitivity) + (1 - prevalence) * (1 - specificity))),
    equal = list(gap = min(abs(points$sensitivity - points$specificity))),
    sensitivity = list(specificity = max(points$specificity[points$sensitivity >= value - 1e-12])),
    specificity = list(sensitivity = max(points$sensitivity[points$specificity >= value - 1e-12])))
}

# `data` also has group (from 1) and called (0 or 1, at the common cut-off).
subgroups <- function(data, direction, ci, level) {
  both <- Filter(function(part) length(unique(part$truth)) == 2, split(data, data$group))
  curves <- lapply(both, curve_of, direction)
  areas <- Filter(function(a) !is.null(a$se), lapply(curves, area, "wald", level))
  alike <- function(part) {
    counts <- table(part$group, part$called)
    if (min(dim(counts)) > 1) suppressWarnings(stats::chisq.test(counts, correct = FALSE))$p.value
  }
  p_auc <- if (length(areas) > 1) {
    column <- function(name) vapply(areas, `[[`, 0, name)
    fit <- stats::lm(column("estimate") ~ 1, weights = column("se")^-2)
    stats::pchisq(stats::deviance(fit), length(areas) - 1, lower.tail = FALSE)
  }
  list(groups = length(curves),
       auc = if (length(curves)) stats::setNames(lapply(curves, area, ci, level), seq_along(curves)),
       p = list(auc = p_auc, sensitivity = alike(data[data$truth == 1, ]),
                specificity = alike(data[data$truth == 0, ])))
}

comparison <- function(first, second, directions, paired, level) {
  curves <- list(curve_of(first, directions[1]), curve_of(second, directions[2]))
  test <- pROC::roc.test(curves[[1]], curves[[2]], method = "delong", paired = paired,
                         conf.level = level)
  areas <- unname(test$estimate)
  out <- list(first = list(estimate = areas[1]), second = list(estimate = areas[2]),
              difference = list(estimate = areas[1] - areas[2]))
  if (!is.finite(test$statistic)) return(out)
  if (paired && diff(test$conf.int) > 0) {
    out$difference[c("lower", "upper")] <- pmin(pmax(test$conf.int, -1), 1)
  }
  c(out, statistic = unname(test$statistic), p = test$p.value, df = unname(test$parameter))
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

# pROC's percentile limits. Their Monte Carlo error is that of a normal sample's quantile.
resampled <- function(data, draws) {
  curve <- curve_of(data)
  part <- pROC::roc(data$truth, data$marker, levels = c(0, 1), direction = "<",
                    partial.auc = c(1, 0.8))
  ends <- lapply(list(
    auc = pROC::ci.auc(curve, method = "bootstrap", boot.n = draws),
    partial_auc = pROC::ci.auc(part, method = "bootstrap", boot.n = draws),
    sensitivity_at = pROC::ci.se(curve, specificities = 0.8, boot.n = draws)
  ), function(x) as.numeric(x)[c(1, 3)])
  z <- stats::qnorm(0.975)
  error <- function(x) diff(x) / (2 * z) * sqrt(0.025 * 0.975 / draws) / stats::dnorm(z)
  c(ends, list(mcse = lapply(ends, error)))
}

# For the generated cohort: each site's TP, FP, FN and TN.
tables <- function(data, threshold) {
  cells <- interaction(data$truth == 0, data$rating < threshold)
  counts <- table(data$site, cells)
  list(labels = rownames(counts), counts = unclass(counts))
}
