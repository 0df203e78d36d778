# The multinomial model as a Poisson model in glmmTMB, by Laplace's approximation.
# packages: glmmTMB
# uses: staging
#
# Each study and true stage has a random intercept with a fixed, huge standard deviation.
# Integrating it out leaves the multinomial likelihood times a constant. Fixed intercepts would
# be maximised over, not integrated, and give another approximation.

poisson_form <- function(spec) {
  model <- staging_model(spec)
  cells <- model$cells
  data <- data.frame(y = cells$y, study = factor(cells$study),
                     table = factor(paste(cells$study, cells$stage)))
  data$x <- model$x
  for (j in seq_len(nrow(model$logits))) data[[paste0("e", j)]] <- as.numeric(cells$logit == j)
  terms <- character()
  members <- list()
  add <- function(kind, logits, more = "") {
    effects <- paste0("e", logits, collapse = " + ")
    terms <<- c(terms, sprintf("%s(0 + %s | study%s)", kind, effects, more))
    members <<- c(members, list(logits))
  }
  single <- numeric()
  for (piece in spec$pieces) for (block in piece$blocks) {
    if (length(block) == 1) single <- c(single, block)
    else if (piece$kind == "common") add("homdiag", block)
    else if (piece$kind == "low-rank") add("rr", block, sprintf(", d = %d", min(piece$rank, length(block))))
    else add("us", block)
  }
  if (length(single)) add("diag", single)
  formula <- reformulate(c("0", "x", "(1 | table)", terms), "y")
  list(model = model, data = data, formula = formula, members = members)
}

poisson_setup <- function(form, sd) {
  build <- function(...) {
    control <- glmmTMB::glmmTMBControl(optCtrl = list(iter.max = 2000, eval.max = 4000))
    glmmTMB::glmmTMB(form$formula, form$data, poisson, control = control, doFit = FALSE, ...)
  }
  theta <- build()$parameters$theta
  theta[1] <- log(sd)
  build(start = list(theta = theta), map = list(theta = factor(c(NA, seq_along(theta[-1])))))
}

fit_glmmtmb <- function(spec) {
  form <- poisson_form(spec)
  fit <- glmmTMB::fitTMB(poisson_setup(form, 1000))
  between <- diag(0, nrow(form$model$logits))
  parts <- glmmTMB::VarCorr(fit)$cond[-1]
  for (i in seq_along(parts)) between[form$members[[i]], form$members[[i]]] <- parts[[i]]

  # At 1000 the intercepts' own density still shows in the fourth decimal of the likelihood.
  flat <- glmmTMB::fitTMB(poisson_setup(form, 1e6), doOptim = FALSE)
  n <- tapply(form$data$y, form$data$table, sum)
  constant <- sum(dpois(n, n, log = TRUE) - log(n) / 2 - log(1e6))
  llf <- -as.numeric(flat$fn(fit$fit$par)) - constant
  staging_values(form$model, glmmTMB::fixef(fit)$cond, vcov(fit)$cond, between, llf)
}

# Seconds for the fit with its standard errors, and nothing else.
time_glmmtmb <- function(spec, repeats) {
  form <- poisson_form(spec)
  theta <- poisson_setup(form, 1000)$parameters$theta
  free <- list(theta = factor(c(NA, seq_along(theta[-1]))))
  once <- function() glmmTMB::glmmTMB(form$formula, form$data, poisson, start = list(theta = theta), map = free)
  once()
  median(replicate(repeats, system.time(once())[["elapsed"]]))
}
