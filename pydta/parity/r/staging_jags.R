# The posterior of the staging model by JAGS, in its Poisson form.
# uses: jags, staging_cuts, staging_measures

# Each multinomial has a flat intercept, which leaves the posterior of the logits as it is.
POISSON <- "for (g in 1:G) { total[g] ~ dnorm(0, 1.0E-4) }
  for (r in 1:R) {
    y[r] ~ dpois(rate[r])
    log(rate[r]) <- total[multinomial[r]] + eta[r]
  }"

staging_problem <- function(spec, priors) {
  cells <- spec$cells[ave(spec$cells$y, spec$cells$study, spec$cells$stage, FUN = sum) > 0, ]
  logits <- unique(cells[cells$result != spec$baselines[cells$stage], c("stage", "result")])
  logits <- logits[order(logits$stage, logits$result), ]
  Q <- nrow(logits)
  Z <- 1 * outer(match(paste(cells$stage, cells$result), paste(logits$stage, logits$result), 0), 1:Q, "==")
  back <- unstandardise(spec$x, rep(1, nrow(spec$x)))
  x <- (spec$x %*% back)[cells$study, , drop = FALSE]
  blocks <- unlist(lapply(spec$pieces, `[[`, "blocks"), FALSE)
  block <- -(1:Q)
  for (i in seq_along(blocks)) block[blocks[[i]]] <- i
  common <- spec$pieces[[1]]$kind == "common"
  multinomial <- as.integer(factor(paste(cells$study, cells$stage)))
  others <- rep(1, ncol(x) - 1)
  problem <- list(logits = logits, back = diag(Q) %x% back, X = do.call(cbind, lapply(1:Q, function(j) Z[, j] * x)),
       centre = rep(c(-priors$mean, 0 * others), Q), width = rep(c(priors$mean_sd, priors$coefficient_sd * others), Q),
       Z = t(t(Z) * (block > 0)), unit = matrix(cells$study, nrow(Z), Q), scale = rep(priors$between_sd, Q),
       same = if (common) rep(1, Q), linked = below_in_blocks(block) & !common, lkj = priors$lkj, likelihood = POISSON,
       data = list(y = cells$y, multinomial = multinomial, G = max(multinomial)),
       starts = list(total = log(as.vector(tapply(cells$y, multinomial, mean)))))
  problem$spreads <- level_spreads(spec$level_of, nrow(spec$x))
  if (spec$pieces[[1]]$kind != "shared") return(with_blocks(problem, cells$study))
  shared <- shared_effects(spec$pieces[[1]], logits)
  W <- cbind(shared$tendencies, shared$own)
  count <- ncol(shared$tendencies)
  with_blocks(modifyList(problem, list(
    W = diag(problem$spreads$count) %x% W, Z = Z %*% W, unit = matrix(cells$study, nrow(Z), ncol(W)), scale = rep(priors$between_sd, ncol(W)),
    same = c(seq_len(count), count + match(shared$stage, unique(shared$stage))), linked = below_in_blocks(c(numeric(count), seq_along(shared$stage))))), cells$study)
}

# With every effect once for each block of studies.
with_blocks <- function(problem, study) with(problem, {
  count <- spreads$count
  modifyList(problem, list(
    Z = columns_by_block(Z, ncol(Z), spreads$of_study[study], count), unit = unit[, rep(seq_len(ncol(Z)), count), drop = FALSE],
    scale = rep(scale, count), linked = diag(count) %x% linked == 1,
    same = if (!is.null(problem$same)) c(outer(same, max(same) * (seq_len(count) - 1), "+"))))
})

# From the draws of the shared effects to those of the logits. Each stage gets a root of its own.
as_logits <- function(found, W, stage) {
  Q <- nrow(W)
  covariance <- (W %x% W) %*% found$covariance
  sd <- sqrt(covariance[diag(Q) == 1, , drop = FALSE])
  root <- array(apply(covariance, 2, function(Sigma) t(chol(matrix(Sigma, Q) * outer(stage, stage, "==")))), c(Q, Q, ncol(sd)))
  modifyList(found, list(covariance = covariance, sd = sd, root = root, correlation = covariance / (sd[row(diag(Q)), ] * sd[col(diag(Q)), ]),
                         linked = lower.tri(diag(Q)), middle_covariance = drop((W %x% W) %*% found$middle_covariance)))
}

hermite_grid <- function(nodes, dimensions) {
  jacobi <- matrix(0, nodes, nodes)
  jacobi[row(jacobi) == col(jacobi) + 1] <- sqrt(seq_len(nodes - 1))
  split <- eigen(jacobi + t(jacobi), symmetric = TRUE)
  at <- as.matrix(expand.grid(rep(list(seq_len(nodes)), dimensions)))
  weight <- apply(matrix(split$vectors[1, at]^2, nrow(at)), 1, prod)
  list(z = matrix(split$values[at], nrow(at))[weight > 1e-6, , drop = FALSE], weight = prop.table(weight[weight > 1e-6]))
}

# One stage's probabilities at each draw, where its standardised effects are the columns of z.
stage_at <- function(study, found, fit, stage, z) {
  own <- which(study$logits$stage == stage)
  logits <- study$to_means[own, , drop = FALSE] %*% fit$draws
  for (a in seq_len(nrow(z))) logits <- logits + matrix(found$root[own, rownames(z)[a] == seq_len(ncol(found$root)), ], length(own)) * rep(z[a, ], each = length(own))
  stage_probabilities(study, stage, logits)
}

# The mean over studies at each draw; NULL if a stage has over three dimensions.
averaged_draws <- function(study, found, fit) {
  stages <- seq_len(ncol(study$pooled))
  used <- lapply(stages, function(stage) which(apply(found$root[study$logits$stage == stage, , 1, drop = FALSE] != 0, 2, any)))
  if (max(lengths(used)) > 3) return(NULL)
  do.call(rbind, lapply(stages, function(stage) {
    if (!length(used[[stage]])) return(stage_at(study, found, fit, stage, matrix(0, 0, 1)))
    grid <- hermite_grid(c(25, 15, 9)[length(used[[stage]])], length(used[[stage]]))
    total <- 0
    for (i in seq_along(grid$weight)) {
      total <- total + grid$weight[i] * stage_at(study, found, fit, stage, matrix(grid$z[i, ], dimnames = list(used[[stage]])))
    }
    total
  }))
}

# A matrix is printed at the centre of the posterior. That of the means is left to its intervals.
at_centre <- function(study, fit, method) {
  draws <- study$typical(fit$draws)
  centre <- drop(study$typical(cbind(fit$x)))
  errors <- apply(draws, 1, function(values) if (anyNA(values)) 0 else percentiles(fit, method, values)$mcse$estimate)
  labelled <- function(values) as_labelled(t(matrix(values, nrow(study$pooled))), study$view$results, study$view$stages)
  Map(function(values, mcse) c(values, list(mcse = mcse)), labelled(centre), labelled(errors))
}

cut_posterior <- function(spec, view, cut, priors, iterations, effective) {
  varies <- length(unlist(lapply(spec$pieces, `[[`, "blocks"))) > 0
  tables <- cut_spec(spec, view, cut, if (varies) "unstructured" else "zero")
  model <- bivariate_model(tables)
  if (length(unique(model$rows$margin)) < 2) return(list())
  problem <- bivariate_problem(model, tables, priors)
  fit <- jags_fit(jags_draws(problem, iterations), problem$back, effective)
  rows <- match(paste0(MARGINS, "|(Intercept)"), colnames(model$X))
  setNames(lapply(rows, function(row) percentiles(fit, view, plogis(fit$draws[row, ]))), c("bivariate_sensitivity", "bivariate_specificity"))
}

fit_jags <- function(spec, view, priors, iterations, effective) {
  problem <- staging_problem(spec, priors)
  found <- jags_draws(problem, iterations)
  if (!is.null(problem$W)) found <- as_logits(found, problem$W, rep(problem$logits$stage, problem$spreads$count))
  fit <- jags_fit(found, problem$back, effective)
  Q <- nrow(problem$logits)
  fit$to_params <- diag(1, fit$p, length(fit$x))
  typical <- modifyList(fit, list(between = function(x) 0))
  study <- staging_study(spec, problem, view, typical)
  own <- effects_of(problem, view)
  found$root <- found$root[own, own, , drop = FALSE]
  averaged <- averaged_draws(study, found, fit)
  study$averaged <- if (!is.null(averaged)) function(X) if (ncol(X) > 1) averaged else cbind(rowMeans(averaged))
  numbers <- model_numbers(study, fit)
  printed <- modifyList(numbers$model, as.list(numbers$integrated[c("intervals", "accuracy")]))
  printed$typical <- at_centre(study, fit, view)
  printed$dichotomies <- Map(c, printed$dichotomies, lapply(staging_cuts(view), function(cut) cut_posterior(spec, view, cut, priors, iterations, effective)))
  new <- lapply(seq_along(view$stages), function(stage) stage_at(study, found, fit, stage, matrix(rnorm(Q * ncol(fit$draws)), Q, dimnames = list(1:Q))))
  printed$prediction <- each_cell(study, function(result, stage) {
    if (anyNA(new[[stage]])) return(NULL)
    limits <- function(x) list(median = x$estimate, lower = x$lower, upper = x$upper)
    own <- percentiles(fit, view, new[[stage]][result, ])
    c(limits(own), list(mcse = limits(own$mcse)))
  })
  variation <- variation_numbers(found, fit, view, view$logits)
  main <- if (all(view$side == 2)) setNames(numbers$model$intervals, t(outer(view$results, view$stages, paste, sep = "|"))) else tail(printed$accuracy$typical, 1)[[1]]
  list(printed = c(printed, level_numbers(spec, problem, view, typical)$others, list(
    params = each_part(printed$coefficients, "estimate"), bse = each_part(printed$coefficients, "se"), cov_re = covariance_numbers(fit, view, view$logits),
    sd = each_part(setNames(variation[sprintf("sd(%s)", view$logits)], view$logits), "estimate"),
    posterior = c(main, printed$coefficients, variation))))
}
