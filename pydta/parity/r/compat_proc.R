# pROC's curve and what scripts take from it.
# packages: pROC

curves <- function(data, direction) {
  curve <- pROC::roc(data$truth, data$first, direction = direction, quiet = TRUE)
  other <- pROC::roc(data$truth, data$second, direction = direction, quiet = TRUE)
  measures <- c("threshold", "specificity", "sensitivity", "accuracy", "ppv", "npv", "youden")
  test <- function(paired) lapply(pROC::roc.test(curve, other, method = "delong", paired = paired)[c("statistic", "p.value")], unname)
  list(curve = curve[c("sensitivities", "specificities", "thresholds", "direction")], auc = c(pROC::auc(curve)),
       limits = c(pROC::ci.auc(curve, conf.level = 0.9)), best = as.list(pROC::coords(curve, "best", ret = measures)),
       nearest = as.list(pROC::coords(other, "best", best.method = "closest.topleft")),
       given = as.list(pROC::coords(curve, c(0, 0.5), ret = measures)), paired = test(TRUE), unpaired = test(FALSE))
}
