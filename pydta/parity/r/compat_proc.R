# pROC's curve and what scripts take from it.
# packages: pROC

curves <- function(data, direction, percent = FALSE) {
  curve <- pROC::roc(data$truth, data$first, direction = direction, percent = percent, quiet = TRUE)
  other <- pROC::roc(data$truth, data$second, direction = direction, percent = percent, quiet = TRUE)
  measures <- c("threshold", "specificity", "sensitivity", "accuracy", "ppv", "npv", "youden")
  test <- function(paired) lapply(pROC::roc.test(curve, other, method = "delong", paired = paired)[c("statistic", "p.value", "estimate")], unname)
  # In per cent, rounding in the last digit can hide one of two tied thresholds; so these are found as shares.
  nearest <- pROC::coords(pROC::roc(data$truth, data$second, direction = direction, quiet = TRUE), "best", best.method = "closest.topleft")
  if (percent) nearest[-1] <- 100 * nearest[-1]
  list(curve = curve[c("sensitivities", "specificities", "thresholds", "direction")], auc = c(pROC::auc(curve)),
       limits = c(pROC::ci.auc(curve, conf.level = 0.9)), best = as.list(pROC::coords(curve, "best", ret = measures)),
       nearest = as.list(nearest),
       given = as.list(pROC::coords(curve, c(0, 0.5), ret = measures)), paired = test(TRUE), unpaired = test(FALSE))
}
