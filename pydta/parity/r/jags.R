# The posterior of a model of sensitivity and specificity, by JAGS.
# uses: jags_model, accuracy

BINOMIAL <- "for (r in 1:R) {
    y[r] ~ dbin(p[r], n[r])
    %s(p[r]) <- %s
  }"

# The same weight for every study in each margin, as the priors are stated.
study_weights <- function(rows) rows$n / ave(rows$n, rows$cluster, rows$margin, FUN = sum)

# `pair` has each row's weights on two effects, whose SDs have these scales. The study has such a
# pair, or one for each block; with arms, the study has one and its arms one for each block.
paired_effects <- function(model, pair, scale) {
  rows <- model$rows
  Z <- do.call(cbind, lapply(seq_len(model$blocks), function(block) pair * (rows$block == block)))
  kinds <- rep(model$covariance, model$blocks)
  unit <- matrix(rows$cluster, nrow(Z), ncol(Z))
  if (!is.null(model$arms)) {
    unit <- cbind(rows$cluster, rows$cluster, matrix(rows$cluster * max(rows$arm) + rows$arm, nrow(Z), ncol(Z)))
    Z <- cbind(pair, Z)
    kinds <- c(model$covariance, rep(model$arms, model$blocks))
  }
  list(Z = Z * (model$covariance != "zero"), unit = unit, scale = rep(scale, length(kinds)),
       linked = below_in_blocks(rep(seq_along(kinds), each = 2)) & rep(kinds == "unstructured", each = 2))
}

bivariate_problem <- function(model, spec, priors) {
  rows <- model$rows
  of_margin <- function(name, margin) rep_len(priors[[name]], 2)[margin]
  intercepts <- match(paste0(MARGINS, "|(Intercept)"), colnames(model$X))
  back <- diag(ncol(model$X))
  for (margin in 1:2) {
    own <- union(intercepts[margin], which(model$column_margin == margin))
    back[own, own] <- unstandardise(model$X[, own, drop = FALSE], study_weights(rows) * (rows$margin == margin))
  }
  width <- replace(of_margin("coefficient_sd", model$column_margin), intercepts, of_margin("mean_sd", 1:2))
  problem <- paired_effects(model, diag(2)[rows$margin, ], of_margin("between_sd", 1:2))
  for (slope in spec$slopes) {
    margin <- if (startsWith(slope, "sens")) 1 else 2
    size <- sqrt(weighted.mean(model$X[, slope]^2, rows$n * (rows$margin == margin & !rows$table)))
    problem <- with(problem, list(
      Z = cbind(Z, model$X[, slope]), unit = cbind(unit, rows$cluster), scale = c(scale, of_margin("slope_sd", margin) / size),
      linked = below_in_blocks(rep(1, ncol(Z) + 1)) & spec$covariance == "unstructured"))
  }
  c(problem, list(X = model$X %*% back, back = back, centre = replace(0 * width, intercepts, of_margin("mean", 1:2)), width = width,
                  lkj = priors$lkj, data = list(y = rows$y, n = rows$n), likelihood = sprintf(BINOMIAL, spec$link, "eta[r]")))
}

bivariate_model <- function(spec) {
  model <- long_form(spec)
  model$whole <- model[c("rows", "X")]
  keep_rows(model, model$rows$n > 0)
}

accuracy_posterior <- function(problem, model, spec, iterations, shown, details, effective) {
  # Given many studies' effects, a shape or the SDs of two levels can hardly move in one step.
  if (max(model$rows$cluster) >= 10) iterations <- iterations * if (any(model$shape)) 8 else if (!is.null(model$arms)) 5 else 1
  posterior_numbers(jags_draws(problem, iterations), problem$back, model, spec, shown, details, effective)
}

posterior_numbers <- function(found, back, model, spec, shown, details, effective) {
  fit <- c(jags_fit(found, back, effective), list(model = model))
  printed <- accuracy_numbers(fit, spec, shown)
  posterior <- c(printed$points[[1]][c("sensitivity", "specificity")], printed$coefficients,
                 variation_numbers(found, fit, shown, shown$effects))
  printed$points <- Map(c, printed$points, accuracy_numbers(fit, spec, details)$points)
  list(printed = c(printed, list(posterior = posterior)))
}

fit_jags <- function(spec, priors, ...) {
  spec$merge <- TRUE
  model <- bivariate_model(spec)
  accuracy_posterior(bivariate_problem(model, spec, priors), model, spec, ...)
}
