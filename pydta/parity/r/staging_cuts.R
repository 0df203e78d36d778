# The bivariate model of each cut of a staging table.
# uses: direct, intervals, staging_table

# The covariates are centred at `view$at`, so that the intercepts are the logits there.
cut_spec <- function(spec, view, cut, covariance) {
  counts <- cell_array(spec)
  total <- function(cells) apply(counts, 1, function(table) sum(table[cells]))
  data <- with(cut, data.frame(TP = total(positive & diseased), FP = total(positive & !diseased),
                               FN = total(!positive & diseased), TN = total(!positive & !diseased)))
  data$pair <- seq_len(nrow(data))
  data$block <- level_spreads(spec$level_of, nrow(data))$of_study
  terms <- list("1")
  for (j in seq_len(ncol(spec$x))[-1]) {
    data[[paste0("x", j - 1)]] <- spec$x[, j] - view$at[j]
    terms <- c(terms, paste0("x", j - 1))
  }
  list(data = data, terms = list(sens = terms, spec = terms), covariance = covariance, link = "logit",
       alpha = 1, level = view$level)
}

fit_cuts <- function(spec, view, nodes, covariance) {
  dichotomies <- lapply(staging_cuts(view), function(cut) {
    tables <- cut_spec(spec, view, cut, covariance)
    all_rows <- long_form(tables)$rows
    if (any(tapply(all_rows$n, all_rows$margin, sum) == 0)) return(list())
    found <- fit_direct(tables, nodes)
    live <- binomial_model(tables)$X
    if (is_profiled(view) && length(live)) {
      problem <- binomial_problem(binomial_model(tables), tables, nodes, FALSE)
      full <- for_profiles(fit_from(problem, problem$starts))
    }
    margin <- function(index) {
      name <- paste0(MARGINS[index], "|(Intercept)")
      logit <- found$beta[[name]]
      if (is.infinite(logit)) {
        if (ncol(spec$x) > 1) return(list(estimate = plogis(logit)))
        reach <- none_among(sum(all_rows$n[all_rows$margin == index]), view$level)
        return(if (logit > 0) list(estimate = 1, lower = 1 - reach, upper = 1) else list(estimate = 0, lower = 0, upper = reach))
      }
      # Under separation the remaining studies may say nothing of this point.
      if (qr(rbind(live, colnames(live) == name))$rank > qr(live)$rank) return(list())
      method <- method_of(replace(spec, "level_of", NULL), replace(view, "in_level", NULL))
      spreads <- level_spreads(spec$level_of, nrow(spec$x))
      if (spreads$count > 1) {
        count <- sum(spreads$of_study == spreads$block[view$in_level])
        method$df <- min(method$df, count - 1)
        method$means <- count - method$df
      }
      if (is_profiled(view)) return(interval(c(full, list(full = full)), method, function(X) full$coefficients(X)[colnames(live) == name, ], plogis))
      interval(list(x = logit, C = matrix(found$se[[name]]^2)), method, function(x) x[1, ], plogis)
    }
    list(bivariate_sensitivity = margin(1), bivariate_specificity = margin(2))
  })
  list(printed = list(model = list(dichotomies = dichotomies)))
}
