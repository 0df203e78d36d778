# meta's update, trim and fill, and rank test.
# packages: meta

refits <- function(data, ...) {
  fit <- meta::metabin(TP, TP + FN, FP, FP + TN, data = data, sm = "OR", method = "Inverse", method.tau = "DL")
  list(filled = meta::trimfill(fit, ...)[c("k0", "TE.random", "seTE.random", "tau2")],
       updated = update(fit, sm = "RR", subset = TP > 20)[c("k", "TE.random")],
       ranks = lapply(meta::metabias(fit, method.bias = "Begg")[c("statistic", "pval")], unname))
}
