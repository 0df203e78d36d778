# The posterior of the model of several thresholds by JAGS, as conditional binomials.
# uses: jags_model, spreads
#
# spec$tables has study (from 1), threshold, TP, FP, FN and TN, by study and rising threshold. The
# predictors are each study's two locations, in units of the typical scale, and its two log scales.

BETWEEN_CUTS <- "above[1] <- 1
  for (t in 1:T) {
    w[t] <- (%s - %s * eta[location[t]]) * exp(-eta[location[t] + R / 2])
    above[t + 1] <- max(%s, 1.0E-12)
    y[t] ~ dbin(max(1 - above[t + 1] / above[before[t]], 1.0E-12), n[t])
  }"
ABOVE <- list(logistic = list(jags = "ilogit(-w[t])", p = function(w) plogis(-w), q = function(p) -qlogis(p)),
              normal = list(jags = "phi(-w[t])", p = function(w) pnorm(-w), q = function(p) -qnorm(p)),
              weibull = list(jags = "exp(-exp(w[t]))", p = function(w) exp(-exp(w)), q = function(p) log(-log(p))))

marker_scale <- function(spec) {
  reported <- spec$tables$threshold
  levels <- sort(unique(reported))
  position <- function(threshold) switch(spec$transform, identity = threshold + spec$shift, log = log(threshold + spec$shift),
    `box-cox` = log((threshold + spec$shift) / (median(reported) + spec$shift)), ordinal = match(threshold, levels) - 1)
  list(levels = levels, position = position, origin = if (spec$transform == "ordinal") 0 else position(median(reported)))
}

threshold_problem <- function(spec, priors, scale) {
  tables <- spec$tables
  k <- max(tables$study)
  total <- cbind(tables$TP + tables$FN, tables$FP + tables$TN)
  above <- if (spec$direction == "higher") cbind(tables$TP, tables$FP) else cbind(tables$FN, tables$TN)
  first <- rep(!duplicated(tables$study), 2)
  n <- ifelse(first, total, c(0, head(c(above), -1)))
  group <- rep(1:2, each = nrow(tables))[n > 0]
  at <- scale$position(tables$threshold)
  data <- list(T = sum(n > 0), y = (n - c(above))[n > 0], n = n[n > 0], before = ifelse(first[n > 0], 1, seq_len(sum(n > 0))),
               location = rep(tables$study, 2)[n > 0] + k * (group - 1))
  ordinal <- spec$transform == "ordinal"
  back <- unstandardise(spec$X, rep(1, k))
  means <- 2 * ncol(back)
  gaps <- length(scale$levels) - 1
  others <- if (ordinal) rep(log(4 / length(scale$levels)), 2 * gaps) else
    c(rep(log(sqrt(mean((at - mean(at))^2))), 2), if (spec$transform == "box-cox") 0)
  kind <- rep(1:4, each = k)
  X <- matrix(0, 4 * k, means + length(others))
  for (g in 1:2) X[kind == g, seq(g, means, 2)] <- spec$X %*% back
  if (ordinal) {
    data$gaps <- cbind(0, 1 * (outer(group, rep(1:2, each = gaps), "==") & outer(rep(at, 2)[n > 0], rep(seq_len(gaps), 2), ">=")))
    data$last_mean <- means
  } else {
    X[cbind(which(kind > 2), means + kind[kind > 2] - 2)] <- 1
    data <- c(data, list(at = rep(at, 2)[n > 0] - scale$origin, log_scale = means + group))
  }
  cut <- switch(spec$transform, ordinal = "inprod(gaps[t, ], gap)", `box-cox` = "(exp(b[P] * at[t]) - 1) / b[P]", "at[t]")
  pair <- function(name) rep_len(priors[[name]], 2)
  Q <- if (spec$random == "location") 2 else 4
  varies <- spec$covariance != "zero"
  centre <- c(pair("mean") * c(1, -1) * (if (spec$direction == "higher") 1 else -1), numeric(means - 2), others)
  spreads <- level_spreads(spec$level_of, k)
  own <- c(rep(1:2, spreads$count), 3:4)[seq_len(Q + 2 * spreads$count - 2)]
  list(X = X, Z = columns_by_block(outer(kind, 1:Q, "==") * varies, 2, spreads$of_study, spreads$count), spreads = spreads,
       unit = matrix(1:k, 4 * k, length(own)), back = back %x% diag(2), centre = centre,
       width = c(pair("mean_sd"), rep(pair("coefficient_sd"), ncol(back) - 1), 0 * others + 2 * priors$shape_sd),
       scale = c(pair("between_sd"), pair("slope_sd"))[own], lkj = priors$lkj, data = data,
       linked = below_in_blocks(switch(spec$covariance, block = (seq_along(own) + 1) %/% 2, unstructured = 0 * own, seq_along(own))),
       home = if (varies && (Q == 2 || !ordinal)) c(1:2, means + 1:2)[own], starts = list(b = centre + 0.01),
       likelihood = paste(if (ordinal) "for (j in last_mean:P) { gap[j - last_mean + 1] <- exp(b[j]) }", sprintf(BETWEEN_CUTS, cut, if (ordinal) "1" else "exp(b[log_scale[t]])", ABOVE[[spec$distribution]]$jags)))
}

# `chosen` has the threshold that pydta chose, then each level's. It reports accuracy as if they were given.
fit_jags <- function(spec, shown, priors, iterations, effective, chosen) {
  scale <- marker_scale(spec)
  problem <- threshold_problem(spec, priors, scale)
  found <- jags_draws(problem, iterations)
  fit <- list(effective = effective)
  estimate <- function(values) percentiles(fit, shown, values)
  means <- seq_len(nrow(problem$back))
  ordinal <- spec$transform == "ordinal"
  law <- ABOVE[[spec$distribution]]
  others <- found$b[-means, , drop = FALSE]
  unit <- if (ordinal) 1 + 0 * found$b[1:2, ] else exp(others[1:2, ])
  beta <- problem$back %*% found$b[means, ] * unit[2 - means %% 2, ] + scale$origin * (means <= 2)
  located <- seq_len(2 * problem$spreads$count)
  found$sd[located, ] <- found$sd[located, ] * unit[2 - located %% 2, ]
  chosen <- unlist(chosen)
  location_at <- function(row) (rbind(unlist(row)) %x% diag(2)) %*% beta
  location <- location_at(shown$covariates)
  cut_at <- function(position, g) switch(spec$transform, `box-cox` = expm1(others[3, ] * position) / others[3, ],
    ordinal = colSums(exp(others[(g - 1) * (length(scale$levels) - 1) + seq_len(position), , drop = FALSE])), position)
  positive <- function(above) if (spec$direction == "higher") above else 1 - above
  # `effects` has a study's own, with its locations in units of the typical scale.
  rates <- function(position, effects = matrix(0, 4, 1)) lapply(c(sensitivity = 1, specificity = 2), function(g) {
    rate <- positive(law$p(((cut_at(position, g) - location[g, ]) / unit[g, ] - effects[g, ]) / exp(effects[g + 2, ])))
    if (g == 1) rate else 1 - rate
  })
  Q <- nrow(found$sd)
  normal <- matrix(rnorm(length(found$sd)), Q)
  new <- rbind(t(vapply(c(2 * problem$spreads$block[max(shown$in_level, 1)] - 1:0, (1:Q)[-located]), function(a) colSums(found$root[a, , ] * normal), normal[1, ])), 0, 0)
  point <- function(threshold) with(rates(scale$position(threshold)), c(
    lapply(list(sensitivity = sensitivity, specificity = specificity, lr_positive = sensitivity / (1 - specificity),
                lr_negative = (1 - sensitivity) / specificity, dor = exp(qlogis(sensitivity) + qlogis(specificity))), estimate),
    if (spec$covariance != "zero") setNames(lapply(rates(scale$position(threshold), new), function(values) replace(estimate(values), "se", NULL)),
                                            c("prediction_sensitivity", "prediction_specificity"))))

  coefficients <- setNames(apply(rbind(beta, others), 1, estimate, simplify = FALSE), unlist(shown$coefficients))
  effects <- unlist(shown$effects)
  variation <- variation_numbers(found, fit, shown, effects)
  inner <- function(prefix) {
    own <- variation[startsWith(as.character(names(variation)), prefix)]
    each_part(setNames(own, sub("^[a-z]+[(](.*)[)]$", "\\1", names(own))), "estimate")
  }
  marks <- if (length(scale$levels) <= 5) scale$levels else unique(quantile(spec$tables$threshold, (1:5 - 0.5) / 5, type = 1, names = FALSE))
  first <- spec$tables[!duplicated(spec$tables$study), ]
  printed <- list(
    n_studies = nrow(first), n_tables = nrow(spec$tables), lowest = min(scale$levels), highest = max(scale$levels),
    diseased = sum(first$TP + first$FN), healthy = sum(first$FP + first$TN),
    coefficients = coefficients, params = each_part(coefficients, "estimate"), bse = each_part(coefficients, "se"),
    sd = inner("sd("), correlation = inner("cor("), points = lapply(unlist(shown$thresholds), point),
    accuracy = lapply(marks, function(threshold) c(list(threshold = threshold), point(threshold)[1:2])))
  posterior <- c(point(shown$commonest)[1:2], coefficients, variation)
  # The area and the best threshold of the curve at `location`.
  across <- function(chosen) {
    if (ordinal) return(list())
    # The mean sensitivity over false positive rates, by the trapezoid rule in their logit.
    t <- seq(-12, 12, by = 0.25)
    heights <- vapply(plogis(t), function(fpr) positive(law$p((location[2, ] + unit[2, ] * law$q(positive(fpr)) - location[1, ]) / unit[1, ])), unit[1, ])
    own <- list(auc = estimate(drop(heights %*% prop.table(dlogis(t)))), optimal = point(chosen))
    if (!spec$shift && chosen > min(scale$levels) && chosen < max(scale$levels) && shown$youden) {
      grid <- seq(min(scale$levels), max(scale$levels), length.out = 401)
      merit <- vapply(scale$position(grid), function(position) Reduce(`+`, rates(position)), unit[1, ])
      best <- replace(estimate(grid[max.col(merit, "first")]), "se", NULL)
      best$mcse <- lapply(best$mcse, max, diff(grid[1:2]) / 2)
      own$optimal$threshold <- best
      if (best$lower > grid[2] && best$upper < grid[400]) own$optimal_threshold <- best
    }
    own
  }
  main <- across(chosen[1])
  printed <- c(printed, main[names(main) != "optimal_threshold"])
  posterior <- c(posterior, main[names(main) != "optimal"])
  if (length(shown$categories)) printed$levels <- level_evidence(shown$categories, rowSums(first[order(first$study), c("TP", "FP", "FN", "TN")]))
  for (name in names(other_levels(shown$categories))) {
    location <- location_at(shown$categories[[name]]$row)
    own <- across(chosen[as.integer(name) + 2])
    # The draws of a new study are those of the main level.
    typical <- function(values) values[!startsWith(as.character(names(values)), "prediction_")]
    own$optimal <- typical(own$optimal)
    printed$levels[[name]] <- c(printed$levels[[name]], own, list(points = lapply(lapply(unlist(shown$thresholds), point), typical)))
  }
  list(printed = c(printed, list(posterior = posterior)))
}
