# The numbers in a recorded result.

# These repeat the call or its data, or describe the search.
NOT_RESULTS <- c("call", "data", "freqdata", "model", "terms", "control", "optinfo", "par", "niter", "iterations",
                 "converged", "digits", "version", "time", "x", "object", "fit1", "fit2", "descr", "lab", "dim", ".meta",
                 "freqdata1", "results_pred", "density_npv", "density_ppv", "qr", "effects", "assign")
MOST_NUMBERS <- 20000

mixed_values <- function(fit) {
  variances <- as.data.frame(lme4::VarCorr(fit))
  list(params = lme4::fixef(fit), bse = sqrt(diag(as.matrix(stats::vcov(fit)))), variances = list(vcov = variances$vcov),
       llf = c(stats::logLik(fit)), nobs = stats::nobs(fit))
}

# What stands for a result that is not a list of its numbers.
view_of <- function(x) {
  if (inherits(x, "merMod")) return(mixed_values(x))
  if (inherits(x, "summary.merMod")) return(x[c("coefficients", "vcov", "varcor", "logLik")])
  if (inherits(x, "SummaryPts")) return(list(means = lapply(unclass(x), mean)))
  if (inherits(x, "emm_list")) return(lapply(x, view_of))
  if (inherits(x, "emmGrid")) return(as.data.frame(summary(x)))
  # mada's summaries of predictive values draw, and return the place of their legend.
  if (inherits(x, c("merControl", "family")) || identical(names(x), c("rect", "text"))) return(NULL)
  x
}

# The same, for results that have no class to tell them by.
view_by_name <- function(x, name) {
  quartiles <- function(values) stats::quantile(values, 1:3 / 4, names = FALSE)
  switch(name, mcsroc = list(fpr = quartiles(x$x), sens = quartiles(x$y)), talpha = list(linkfun = x$linkfun(1:3 / 4)), x)
}

# Each vector or matrix of numbers, with the names that lead to it.
leaves_of <- function(x, path = list()) {
  x <- view_of(x)
  if (inherits(x, "Matrix")) x <- as.matrix(x)
  if (is.data.frame(x) && length(x <- Filter(is.numeric, as.data.frame(x)))) x <- as.matrix(x)
  if (is.list(x) && length(path) < 4) {
    x <- unclass(x)
    found <- lapply(setdiff(names(x), c(NOT_RESULTS, "")), function(name) leaves_of(x[[name]], c(path, name)))
    return(unlist(found, recursive = FALSE))
  }
  if (!(is.numeric(x) || is.logical(x) && !length(path)) || !length(x) || length(x) > MOST_NUMBERS) return(list())
  list(list(path = path, values = as.double(if (is.matrix(x)) t(x) else x), width = NCOL(x),
            rows = as.list(if (is.matrix(x)) rownames(x) else names(x)), columns = as.list(if (is.matrix(x)) colnames(x))))
}
