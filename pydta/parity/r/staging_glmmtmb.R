# The multinomial model as a Poisson model in glmmTMB, by Laplace's approximation.
# packages: glmmTMB
# uses: staging_laplace
#
# Each study and true stage has a random intercept with a fixed, huge standard deviation.
# Integrating it out leaves the multinomial likelihood times a constant. Fixed intercepts would
# be maximised over, not integrated, and give another approximation.

poisson_form <- function(spec) {
  model <- staging_model(spec)
  cells <- model$cells
  data <- data.frame(y = cells$y, flat = 1, study = factor(cells$study),
                     table = factor(paste(cells$study, cells$stage)))
  data$x <- model$x
  # Each column is an effect's weights on the logits.
  weights <- diag(nrow(model$logits))
  if (spec$pieces[[1]]$kind == "shared") {
    shared <- shared_effects(spec$pieces[[1]], model$logits)
    weights <- cbind(shared$own, shared$tendencies)
  }
  size <- ncol(weights)
  z <- columns_by_block(rbind(0, weights)[cells$logit + 1, , drop = FALSE], size, model$spreads$of_study[cells$study], model$spreads$count)
  data[paste0("e", seq_len(ncol(z)))] <- z
  terms <- character()
  members <- list()
  add <- function(kind, logits, more = "") {
    effects <- paste0("e", logits, collapse = " + ")
    terms <<- c(terms, sprintf("%s(0 + %s | study%s)", kind, effects, more))
    members <<- c(members, list(logits))
  }
  single <- numeric()
  for (first in size * (seq_len(model$spreads$count) - 1)) for (piece in spec$pieces) for (block in lapply(piece$blocks, `+`, first)) {
    if (piece$kind == "shared") {
      for (own in split(seq_along(shared$stage), shared$stage)) add("homdiag", first + own)
      add("us", first + ncol(shared$own) + seq_len(ncol(shared$tendencies)))
    } else if (length(block) == 1) single <- c(single, block)
    else if (piece$kind == "common") add("homdiag", block)
    else if (piece$kind == "low-rank") add("rr", block, sprintf(", d = %d", min(piece$rank, length(block))))
    else add("us", block)
  }
  if (length(single)) add("diag", single)
  formula <- reformulate(c("0", "x", "(0 + flat | table)", terms), "y")
  list(model = model, data = data, formula = formula, members = members, weights = diag(model$spreads$count) %x% weights)
}

# The intercept's standard deviation is its column's value, with its own parameter held at log 1.
# That is set between the two steps of the fit, since glmmTMB replaces `map` when there is an rr().
poisson_fit <- function(form, sd, optimise = TRUE, control = glmmTMB::glmmTMBControl()) {
  form$data$flat <- sd
  setup <- glmmTMB::glmmTMB(form$formula, form$data, poisson, control = control, doFit = FALSE)
  setup$mapArg$theta <- factor(c(NA, seq_along(setup$parameters$theta[-1])))
  glmmTMB::fitTMB(setup, doOptim = optimise)
}

fit_glmmtmb <- function(spec) {
  form <- poisson_form(spec)
  control <- glmmTMB::glmmTMBControl(optCtrl = list(iter.max = 2000, eval.max = 4000))
  fit <- poisson_fit(form, 1000, control = control)
  between <- diag(0, ncol(form$weights))
  parts <- glmmTMB::VarCorr(fit)$cond[-1]
  for (i in seq_along(parts)) between[form$members[[i]], form$members[[i]]] <- parts[[i]]
  between <- form$weights %*% between %*% t(form$weights)

  # At 1000 the intercepts' own density still shows in the fourth decimal of the likelihood.
  flat <- poisson_fit(form, 1e6, optimise = FALSE)
  n <- tapply(form$data$y, form$data$table, sum)
  constant <- sum(dpois(n, n, log = TRUE) - log(n) / 2 - log(1e6))
  llf <- -as.numeric(flat$fn(fit$fit$par)) - constant
  values <- staging_values(form$model, glmmTMB::fixef(fit)$cond, vcov(fit)$cond, between, llf)
  c(values, list(llf_direct = laplace_at(spec, form$model, values$params, between)))
}

# Seconds for the fit with its standard errors, at glmmTMB's default controls.
time_glmmtmb <- function(spec, repeats) {
  form <- poisson_form(spec)
  poisson_fit(form, 1000)
  median(replicate(repeats, system.time(poisson_fit(form, 1000))[["elapsed"]]))
}
