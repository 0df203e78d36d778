# Likelihood ratios and diagnostic odds ratios pooled by metafor and by meta, as logarithms.
# packages: meta, metafor
# uses: pooled_printed

# a and b are the diseased and the others with the result in question; c and d are without it.
ratio_cells <- function(data, measure) {
  cells <- data[if (measure == "lr_negative") c("FN", "TN", "TP", "FP") else c("TP", "FP", "FN", "TN")]
  setNames(cells, c("a", "b", "c", "d"))
}

TIGHT_REML <- list(threshold = 1e-12, maxiter = 10000, stepadj = 0.5)

# What both oracles return. metafor gives the restricted likelihood at either's variance.
ratio_values <- function(y, v, closed, random, method) {
  if (length(y) < 2) return(list(closed = closed[c("study", "se_study", "common", "se_common")]))
  llf <- if (method == "reml") as.numeric(logLik(metafor::rma(y, v, tau2 = random$tau2)))
  if (length(y) < 3) random$prediction <- NULL
  list(closed = closed, random = random, llf = llf)
}

# From its two sums, which show whether it is 0 or infinite where the packages give no value.
mantel_haenszel <- function(x, measure) with(x, {
  n <- a + b + c + d
  if (measure == "dor") log(sum(a * d / n) / sum(b * c / n)) else log(sum(a * (b + d) / n) / sum(b * (a + c) / n))
})

# Each study's value, with the variance that it would have at the mean rates.
effects_by_size <- function(x, sm) with(x, {
  effects <- function(first, second) metafor::escalc(sm, ai = first, n1i = a + c, ci = second, n2i = b + d, add = 0)
  list(yi = effects(a, b)$yi, vi = effects((a + c) * mean(a / (a + c)), (b + d) * mean(b / (b + d)))$vi)
})

by_metafor <- function(data, measure, method, common_method, correction, correction_control, level, ci, effect, ours,
                       weighting = "own") {
  x <- ratio_cells(data, measure)
  sm <- if (measure == "dor") "OR" else "RR"
  to <- c(single = "only0", all = "if0all", none = "none")[[correction_control]]
  own <- metafor::escalc(sm, ai = x$a, bi = x$c, ci = x$b, di = x$d, add = correction, to = to)
  equal <- metafor::rma(own$yi, own$vi, method = "EE")
  common <- if (common_method == "iv") equal else
    metafor::rma.mh(ai = x$a, bi = x$c, ci = x$b, di = x$d, measure = sm)
  pooled <- function(effects) metafor::rma(effects$yi, effects$vi, method = toupper(method), level = 100 * level,
                                           test = if (ci == "t" && nrow(x) > 1) "t" else "z", control = TIGHT_REML)
  effects <- if (weighting == "size" && nrow(x) > 1) effects_by_size(x + if (to == "none") 0 else correction, sm) else own
  fit <- pooled(effects)
  closed <- list(study = c(own$yi), se_study = sqrt(own$vi), common = common$beta[[1]], se_common = common$se,
                 common_weights = unname(weights(common)) / 100,
                 q = equal$QE, q_p = equal$QEp, i2 = equal$I2 / 100)
  new <- if (nrow(x) > 2) predict(fit, pi.type = "Riley")
  random <- list(random = c(fit$beta), se_random = fit$se, tau2 = fit$tau2, limits = c(fit$ci.lb, fit$ci.ub),
                 prediction = c(new$pi.lb, new$pi.ub), random_weights = unname(weights(fit)) / 100)
  if (!ci %in% c("wald", "t")) random[c("limits", "prediction")] <- NULL
  shown <- list(level = level, ci = ci, effect = effect)
  k <- nrow(x)
  by_sums <- if (common_method == "mh") mantel_haenszel(x, measure)
  mean <- if (isTRUE(is.infinite(by_sums))) by_sums else closed$common
  se <- if (is.finite(mean) && isTRUE(common$se > 0)) common$se else NA
  interval <- ratio_limits(mean, se, level)
  profiled <- if (k > 1) profiled_limits(c(normal_studies(c(effects$yi), effects$vi), least_share = 1), shown)
  usual <- if (weighting == "size") with(pooled(own), c(beta, se))
  printed <- function(at) if (k > 1) printed_random(at, k, ratio_limits, shown, profiled, usual %||% at)
  c(ratio_values(effects$yi, effects$vi, closed, random, method), list(
    variances = if (weighting == "size") effects$vi,
    by_sums = by_sums, printed = c(printed_common(interval, mean, se, k, shown), printed_cochran(equal$QE, k)),
    fitted = printed(c(fit$beta, fit$se, fit$tau2)), at_ours = printed(ours)))
}

# Each study's row.
ratio_rows <- function(data, level, ours, ...) {
  fit <- by_metafor(data, level = level, ours = ours, ...)
  own <- Map(function(y, se) ratio_limits(y, se, level)[-4], fit$closed$study, fit$closed$se_study)
  weights <- fit$closed$common_weights
  if (length(weights) && all(is.finite(weights))) data$weight_common <- 100 * weights
  printed <- list(table = Map(c, records(data), own))
  if (nrow(data) < 2) return(list(printed = printed))
  list(printed = printed, fitted = printed_weights(fit$random$random_weights),
       at_ours = printed_weights(1 / ((fit$variances %||% fit$closed$se_study^2) + ours[3])))
}

metabin_of <- function(data, measure, ...) {
  x <- ratio_cells(data, measure)
  meta::metabin(x$a, x$a + x$c, x$b, x$b + x$d, sm = if (measure == "dor") "DOR" else "RR",
                method.tau.ci = "", control = TIGHT_REML, ...)
}

by_meta <- function(data, measure, method, common_method, correction, correction_control, level, ci) {
  fit <- metabin_of(
    data, measure, method = c(mh = "MH", iv = "Inverse")[[common_method]], method.tau = toupper(method),
    incr = correction, method.incr = if (correction_control == "all") "if0all" else "only0",
    MH.exact = TRUE, RR.Cochrane = TRUE, Q.Cochrane = FALSE, method.predict = "HTS",
    level.ma = level, level.predict = level)
  closed <- list(study = fit$TE, se_study = fit$seTE, common = fit$TE.common, se_common = fit$seTE.common,
                 common_weights = prop.table(fit$w.common), q = fit$Q, q_p = fit$pval.Q, i2 = fit$I2)
  random <- list(random = fit$TE.random, se_random = fit$seTE.random, tau2 = fit$tau2,
                 limits = if (ci == "wald") c(fit$lower.random, fit$upper.random),
                 prediction = c(fit$lower.predict, fit$upper.predict), random_weights = prop.table(fit$w.random))
  ratio_values(fit$TE, fit$seTE^2, closed, random, method)
}

# meta as users call it. The evidence is the same quantity with one option changed.
meta_defaults <- function(data) {
  by_dl <- function(measure, ...) metabin_of(data, measure, method.tau = "DL", Q.Cochrane = FALSE, ...)
  list(mantel_haenszel = by_dl("dor")$TE.common, study_ratios = by_dl("lr_positive")$TE,
       prediction = by_dl("dor")$upper.predict,
       evidence = list(mantel_haenszel = by_dl("dor", MH.exact = TRUE)$TE.common,
                       study_ratios = by_dl("lr_positive", RR.Cochrane = TRUE)$TE,
                       prediction = by_dl("dor", method.predict = "HTS")$upper.predict))
}

deeks_by_meta <- function(data, correction, correction_control, level) {
  fit <- metabin_of(data, "dor", method = "Inverse", method.tau = "DL", incr = correction,
                    method.incr = if (correction_control == "all") "if0all" else "only0")
  test <- meta::metabias(fit, method.bias = "Deeks", k.min = 3)
  list(slope = wald_limits(test$estimate[[1]], test$estimate[[2]], level, test$df),
       intercept = wald_limits(test$intercept[[1]], test$se.intercept[[1]], level, test$df),
       printed = list(n_studies = fit$k),
       statistic = unname(test$statistic), df = test$df, p = unname(test$pval), table = list(log_dor = fit$TE))
}

deeks_rows <- function(data, ...) {
  log_dor <- deeks_by_meta(data, ...)$table$log_dor
  ess <- with(data, 4 * (TP + FN) * (FP + TN) / (TP + FP + FN + TN))
  list(printed = list(table = records(data.frame(
    dor = exp(log_dor), log_dor, ess, inverse_root_ess = 1 / sqrt(ess)))))
}
