# Nested logistic models by glm. `data` has the column truth, and those that the formulas name.
# packages: pROC

added <- function(data, base, marker, level, risk_thresholds = NULL, quantiles = NULL) {
  fit <- function(terms) {
    formula <- stats::reformulate(c("1", terms), "truth")
    control <- list(epsilon = 1e-13, maxit = 200)
    suppressWarnings(stats::glm(formula, stats::binomial, data, control = control))
  }
  separated <- function(model) max(abs(stats::predict(model))) > 20
  ratios <- function(model, rows = -1) {
    if (separated(model) || length(stats::coef(model)) == 1) return(NULL)
    # On the log scale, where one absolute limit suits every size of ratio.
    ends <- stats::confint.default(model, level = level)
    lapply(list(estimate = stats::coef(model), lower = ends[, 1], upper = ends[, 2]),
           function(x) unname(x[rows]))
  }
  old <- fit(base); new <- fit(c(base, marker))
  test <- stats::anova(old, new, test = "LRT")
  out <- list(llf = as.numeric(stats::logLik(new)), llf_without = as.numeric(stats::logLik(old)),
              statistic = test$Deviance[2], df = test$Df[2],
              p = stats::pchisq(max(test$Deviance[2], 0), test$Df[2], lower.tail = FALSE))
  out$log_odds_ratios <- ratios(new)
  out$log_odds_ratios_without <- ratios(old)

  if (!separated(old) && !separated(new)) {
    ill <- data$truth == 1
    risk <- lapply(list(old, new), function(model) round(stats::fitted(model), 10))
    c_of <- function(p) as.numeric(pROC::auc(data$truth, p, levels = c(0, 1), direction = "<"))
    net <- function(a, b) mean(sign(b - a)[ill]) - mean(sign(b - a)[!ill])
    slope <- function(p) mean(p[ill]) - mean(p[!ill])
    out$improvement <- list(c_without = c_of(risk[[1]]), c_with = c_of(risk[[2]]),
      nri_continuous = net(risk[[1]], risk[[2]]), idi = slope(risk[[2]]) - slope(risk[[1]]))
    if (length(risk_thresholds)) {
      band <- lapply(risk, cut, c(-1, risk_thresholds, 2), right = FALSE)
      out$improvement$nri <- net(as.integer(band[[1]]), as.integer(band[[2]]))
      moves <- function(rows) as.vector(table(band[[2]][rows], band[[1]][rows]))
      out$reclassification <- list(diseased = moves(ill), healthy = moves(!ill))
    }
  }

  if (!is.null(quantiles)) {
    values <- data[[marker]]
    cuts <- unique(stats::quantile(values, seq_len(quantiles - 1) / quantiles))
    data$group <- droplevels(cut(values, c(-Inf, cuts, Inf)))
    trend <- stats::deviance(old) - stats::deviance(fit(c(base, "as.integer(group)")))
    risks <- as.vector(tapply(data$truth, data$group, mean))
    out$quantiles <- list(relative_risk = risks[-1] / risks[1], trend_statistic = trend)
    out$quantiles$log_odds_ratios <- ratios(fit(c(base, "group")), -seq_along(stats::coef(old)))
  }
  out
}

# For the generated cohort: R builds the design from the raw columns.
by_formula <- function(data) {
  control <- list(epsilon = 1e-13)
  old <- stats::glm(truth ~ age * site, stats::binomial, data, control = control)
  new <- stats::glm(truth ~ age * site + log(marker) + factor(rating), stats::binomial, data,
                    control = control)
  list(llf = as.numeric(stats::logLik(new)), statistic = old$deviance - new$deviance,
       df = old$df.residual - new$df.residual, log_odds_ratios = sort(unname(stats::coef(new)[-1])))
}
