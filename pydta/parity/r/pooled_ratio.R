# Likelihood ratios and diagnostic odds ratios pooled by metafor and by meta, as logarithms.
# packages: meta, metafor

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

by_metafor <- function(data, measure, method, common_method, correction, correction_control, level, ci) {
  x <- ratio_cells(data, measure)
  sm <- if (measure == "dor") "OR" else "RR"
  to <- c(single = "only0", all = "if0all", none = "none")[[correction_control]]
  own <- metafor::escalc(sm, ai = x$a, bi = x$c, ci = x$b, di = x$d, add = correction, to = to)
  equal <- metafor::rma(own$yi, own$vi, method = "EE")
  common <- if (common_method == "iv") equal else
    metafor::rma.mh(ai = x$a, bi = x$c, ci = x$b, di = x$d, measure = sm)
  fit <- metafor::rma(own$yi, own$vi, method = toupper(method), level = 100 * level,
                      test = if (ci == "t" && nrow(x) > 1) "t" else "z", control = TIGHT_REML)
  closed <- list(study = c(own$yi), se_study = sqrt(own$vi), common = common$beta[[1]], se_common = common$se,
                 common_weights = unname(weights(common)) / 100,
                 q = equal$QE, q_p = equal$QEp, i2 = equal$I2 / 100)
  new <- if (nrow(x) > 2) predict(fit, pi.type = "Riley")
  random <- list(random = c(fit$beta), se_random = fit$se, tau2 = fit$tau2, limits = c(fit$ci.lb, fit$ci.ub),
                 prediction = c(new$pi.lb, new$pi.ub), random_weights = unname(weights(fit)) / 100)
  ratio_values(own$yi, own$vi, closed, random, method)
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
  slope <- unname(test$estimate)
  half <- qt((1 + level) / 2, test$df) * slope[2]
  list(slope = list(estimate = slope[1], se = slope[2], lower = slope[1] - half, upper = slope[1] + half),
       intercept = list(estimate = unname(test$intercept), se = unname(test$se.intercept)),
       statistic = unname(test$statistic), df = test$df, p = unname(test$pval), table = list(log_dor = fit$TE))
}
