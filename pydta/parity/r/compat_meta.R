# meta's metaprop, metabin and metabias, with pydta's underscores turned back into dots.
# packages: meta

dotted <- function(...) {
  options <- list(...)
  stats::setNames(options, gsub("_", ".", names(options)))
}

# Only a case that asks for `tight` departs from meta's default tolerance.
pooled <- function(f, counts, data, subset = NULL, tight = FALSE, ...) {
  call <- c(counts, list(studlab = paste0("s", seq_len(nrow(data)))), dotted(...))
  if (!is.null(subset)) call$subset <- eval(str2lang(subset), data)
  if (tight) call$control <- list(threshold = 1e-12, maxiter = 10000, stepadj = 0.5)
  do.call(f, call)
}

ELEMENTS <- c("studlab", "k", "TE", "seTE", "lower", "upper", "w.common", "w.random", "tau2", "tau", "Q", "df.Q",
              "pval.Q", "common", "random", "prediction", "method.tau",
              outer(c("TE", "seTE", "lower", "upper", "statistic", "pval"), c("common", "random"), paste, sep = "."),
              paste0(c("seTE", "lower", "upper"), ".predict"), outer(c("", "lower.", "upper."), c("H", "I2"), paste0))

elements <- function(fit) lapply(unclass(fit)[ELEMENTS], unname)

proportions <- function(data, ...) elements(pooled(meta::metaprop, list(data$TP, data$TP + data$FN), data, ...))

by_metabin <- function(data, ...) pooled(meta::metabin, with(data, list(TP, TP + FN, FP, FP + TN)), data, ...)

odds_ratios <- function(data, ...) elements(by_metabin(data, ...))

bias <- function(data, test = list(), ...) {
  found <- do.call(meta::metabias, c(list(by_metabin(data, ...)), do.call(dotted, test)))
  c(lapply(unclass(found)[c("statistic", "df", "pval", "p.value", "intercept", "se.intercept")], unname),
    list(estimate = found$estimate))
}

# For a table without a false positive.
perfect <- function(data) {
  fit <- meta::metaprop(data$TN, data$TN + data$FP)
  list(TE.common = fit$TE.common, lower.common = fit$lower.common,
       evidence = list(exact = binom.test(sum(data$TN), sum(data$TN + data$FP))$conf.int[1]))
}
