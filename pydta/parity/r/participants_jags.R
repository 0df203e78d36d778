# The model in jags.R, on the long form of participant rows, with their offsets and blocks.
# uses: jags, participants

fit_jags <- function(spec, priors, ...) {
  spec$merge <- TRUE
  model <- bivariate_model(spec)
  problem <- bivariate_problem(model, spec, priors)
  # A slope's prior is per standard deviation among those who have the covariate.
  known <- with(model$rows, tapply(n * complete, margin, sum) / tapply(n * !table, margin, sum))
  problem$scale[-(1:2)] <- problem$scale[-(1:2)] * sqrt(known[2 - startsWith(as.character(spec$slopes), "sens")])
  own <- c(rep(1:2, model$spreads$count), seq_along(problem$scale)[-(1:2)])
  problem <- modifyList(problem, list(
    Z = columns_by_block(problem$Z, 2, model$spreads$of_study[model$rows$cluster], model$spreads$count), unit = problem$unit[, own],
    scale = problem$scale[own], linked = below_in_blocks(model$effect_block) & spec$covariance == "unstructured"))
  problem$data$shift <- model$rows$offset
  problem$likelihood <- sprintf(BINOMIAL, spec$link, "eta[r] + shift[r]")
  accuracy_posterior(problem, model, spec, ...)
}
