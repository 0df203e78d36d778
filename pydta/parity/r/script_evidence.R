# Other ways in R to a recorded call's numbers, which can explain a difference.

# The row of limits for the call as the script made it, and the arguments and row for a strict refit.
precision_of <- function(value, name) {
  if (inherits(value, "glmerMod")) {
    return(list(limits = "lme4_default", refit_limits = "strict", strict = list(control = oracle("compat_lme4")$STRICT)))
  }
  if (inherits(value, "diagmeta")) return(list(limits = "strict", strict = list(control = oracle("compat_diagmeta")$THOROUGH)))
  if (inherits(value, "reitsma")) return(list(limits = "normal", strict = list(control = oracle("mada_tools")$TIGHT)))
  if (inherits(value, "glm")) return(list(limits = "normal", strict = list(control = list(epsilon = 1e-14, maxit = 100))))
  if (inherits(value, "rma.glmm") || inherits(value, "meta") && "GLMM" %in% value$method) return(list(limits = "lme4_default"))
  if (inherits(value, c("meta", "rma", "regtest"))) {
    return(list(limits = "normal", strict = list(control = list(threshold = 1e-12, tol = 1e-12, maxiter = 10000, stepadj = 0.5))))
  }
  if (inherits(value, c("phm", "confint.rma")) || name %in% c("rsSROC", "AUC_boot")) list(limits = "normal")
}

# A strict refit's arguments, to begin from pydta's estimate.
started_at <- function(settings, start) {
  if (is.null(start$Psi)) c(settings, list(start = start)) else list(control = c(settings$control, list(initPsi = start$Psi)))
}

# The standard errors of a model's coefficients, which set the scale of their limits.
errors_of <- function(fit) {
  if (inherits(fit, c("reitsma", "merMod", "rma", "glm"))) unname(sqrt(diag(as.matrix(stats::vcov(fit)))))
}

# The functions of one of the harness's files. Its packages are needed only when they are called.
oracle <- function(name) {
  if (is.null(state$oracles[[name]])) {
    home <- new.env(parent = as.environment("package:stats"))
    for (file in state$oracle_files[[name]]) sys.source(file, home)
    state$oracles[[name]] <- home
  }
  state$oracles[[name]]
}

# `evidence` is what the harness's `instead` gives; `rename` puts its values under R's own names.
alternative <- function(evidence, name, rename = identity) {
  found <- evidence[[name]]
  if (!is.null(found) && !isFALSE(found$reproduced)) list(list(known = name, leaves = leaves_of(rename(found$right))))
}

counts_of <- function(data) as.data.frame(data)[c("TP", "FN", "FP", "TN")]

madauni_evidence <- function(fit, arguments, level = 0.95) {
  options <- arguments[intersect(names(arguments), c("type", "method", "correction", "correction.control"))]
  evidence <- do.call(oracle("mada_studies")$madauni, c(list(counts_of(arguments[[1]]), level), options))$evidence
  alternative(evidence, names(evidence), function(right) c(right, list(coefficients = right$coef, vcov = right$se^2)))
}

# As the harness's oracles spell them.
options_of <- function(arguments, wanted = c("hetero", "correction", "correction.control")) {
  options <- arguments[intersect(names(arguments), wanted)]
  stats::setNames(options, chartr(".", "_", names(options)))
}

phm_evidence <- function(arguments, level = 0.95) {
  evidence <- do.call(oracle("mada_models")$phm, c(list(counts_of(arguments[[1]]), level), options_of(arguments)))$evidence
  c(alternative(evidence, "mada-phm-likelihood"),
    alternative(evidence, "mada-phm-labels"), alternative(evidence, "mada-phm-labels", function(right) right$AUC))
}

i2_evidence <- function(told, fit) {
  models <- oracle("mada_models")
  data <- as.data.frame(fit$data)
  data[names(fit$freqdata)] <- fit$freqdata
  faulty <- models$zhou(c(stats::coef(fit))[1:2], diag(stats::vcov(fit))[1:2], stats::cov2cor(fit$Psi)[2],
                        with(data, cbind(TP + FP, TN + FN)))
  logits <- fit$alphasens == 1 && fit$alphafpr == 1
  right <- if (logits) models$right_i2(fit, data, text_of(fit$formula)) else NaN
  name <- if (logits) "mada-i2" else "mada-i2-link"
  alternative(stats::setNames(list(models$instead(list(i2 = list(Zhou = right)), faulty, told$i2$Zhou)), name), name)
}

zero_variance_evidence <- function(fit) {
  sd <- sqrt(diag(fit$Psi))
  if (all(sd > 1e-4)) return(NULL)
  sd[sd <= 1e-4] <- NaN
  list(list(known = "", leaves = leaves_of(list(corRandom = fit$Psi / outer(sd, sd))),
            reason = "Run strictly, R puts a variance below 1e-8, where a correlation is undefined."))
}

lambda_evidence <- function(arguments) {
  options <- options_of(arguments, c("correction", "correction.control", "fpr", "extrapolate"))
  evidence <- do.call(oracle("mada_plots")$line, c(list(counts_of(arguments[[1]]), "rsSROC"), options))$evidence
  alternative(evidence, "mada-rs-lambda")
}

# madad without the groups that have no participants.
empty_group_evidence <- function(found, arguments) {
  counts <- counts_of(found$data)
  empty <- cbind(sens = counts$TP + counts$FN == 0, spec = counts$FP + counts$TN == 0)
  if (!any(empty)) return(NULL)
  counts[empty[, c(1, 1, 2, 2)]] <- 1
  counts <- oracle("mada_tools")$corrected(counts, options_of(arguments))
  described <- function(rows) mada::madad(counts[rows, ], level = found$level, method = found$method, correction.control = "none")
  right <- unclass(described(TRUE))
  neither <- empty[, "sens"] | empty[, "spec"]
  lost <- list(sens = empty[, "sens"], spec = empty[, "spec"], fpr = empty[, "spec"], DOR = neither, posLR = neither, negLR = neither)
  for (name in names(lost)) right[[name]] <- lapply(right[[name]], replace, lost[[name]], NaN)
  # The variance of a log odds ratio is a sum of reciprocal counts.
  right$DOR$se.lnDOR[neither] <- Inf
  for (name in colnames(empty)) {
    test <- paste0(name, ".htest")
    right[[test]] <- described(!empty[, name])[[test]]
    right[[test]]$estimate <- right[[name]][[name]]
  }
  right$cor_sens_fpr <- described(!neither)$cor_sens_fpr
  list(list(known = "mada-empty-group", leaves = leaves_of(right)))
}

tau2_evidence <- function(fit) {
  limits <- oracle("compat_meta")$tight_limits(fit)
  right <- list(lower.tau2 = limits[1], upper.tau2 = limits[2], lower.tau = sqrt(limits[1]), upper.tau = sqrt(limits[2]))
  list(list(known = "meta-tau2-limits", leaves = leaves_of(right)))
}

# Where every proportion is 1, or every one is 0, only an exact limit is defined.
perfect_evidence <- function(fit) {
  exact <- stats::qlogis(stats::binom.test(sum(fit$event), sum(fit$n), conf.level = fit$level.ma)$conf.int)
  if (all(is.finite(exact)) || abs(fit$TE.common) < 15) return(NULL)
  undefined <- grep("^(seTE|statistic|pval)[.](common|fixed|random)$|predict$|^(pval.)?Q$|^((lower|upper).)?(H|I2)$", names(fit), value = TRUE)
  right <- lapply(Filter(is.numeric, unclass(fit)[undefined]), replace, 1, NaN)
  for (model in c("common", "fixed", "random")) right[paste0(c("TE.", "lower.", "upper."), model)] <- c(fit$TE.common * Inf, exact)
  list(list(known = "meta-perfect-proportion", leaves = leaves_of(right)))
}

diagmeta_evidence <- function(fit) {
  exact <- oracle("compat_diagmeta")
  list(list(known = "diagmeta-auc", leaves = leaves_of(exact$exact_areas(fit))),
       list(known = "diagmeta-equal-variances",
            leaves = as.list(if (fit$equalvar && fit$distr == "normal") leaves_of(exact$exact_optimum(fit)))))
}

# Values from elsewhere in R for the numbers that the register of differences says R gets wrong.
evidence_for <- function(made, source) {
  value <- made$refits$strict %||% made$value
  fit <- source$refits$strict %||% source$value
  level <- made$arguments$level %||% 0.95
  if (inherits(value, "madad")) return(empty_group_evidence(value, made$arguments))
  if (inherits(value, "madauni")) return(madauni_evidence(value, made$arguments))
  if (inherits(fit, "madauni")) return(madauni_evidence(fit, source$arguments, level))
  if (inherits(value, "phm")) return(phm_evidence(made$arguments))
  if (inherits(fit, "phm")) return(c(phm_evidence(source$arguments, level), settled_areas(made$refits[[UNSETTLED]])))
  if (inherits(value, "summary.reitsma")) return(c(i2_evidence(value, fit), zero_variance_evidence(fit)))
  if (made$name == "rsSROC") return(lambda_evidence(made$arguments))
  if (inherits(value, c("diagmeta", "summary.diagmeta"))) return(diagmeta_evidence(fit %||% value))
  if (inherits(value, "metaprop") && "GLMM" %in% value$method) return(perfect_evidence(value))
  if (inherits(value, "meta")) tau2_evidence(value)
}

UNSETTLED <- "mada-phm-unsettled"

# The fit at the maximum of mada's own likelihood, if its iteration ended below that.
settled_phm <- function(fit, arguments) {
  counts <- oracle("mada_tools")$corrected(counts_of(arguments[[1]]), options_of(arguments))
  terms <- oracle("mada_models")$hazards_terms(counts)
  start <- stats::coef(fit)
  best <- stats::optim(start, function(p) -sum(terms(p)), method = "L-BFGS-B", lower = 0,
                       control = list(factr = 1, ndeps = c(1e-6, 1e-8)[seq_along(start)]))
  if (-best$value < sum(terms(start)) + 1e-6) return(NULL)
  fit$coefficients[] <- best$par
  fit$vcov[] <- diag(diag(solve(crossprod(numDeriv::jacobian(terms, best$par, method.args = list(eps = 1e-7))))), length(start))
  fit$logLik[] <- -best$value
  z <- with(counts, log(FP / (FP + TN)))
  variance <- with(counts, 1 / TP - 1 / (TP + FN) + best$par[1]^2 * (1 / FP - 1 / (FP + TN))) + c(best$par, 0)[2] * z^2
  fit$chi_sq_test$statistic[] <- sum((with(counts, log(TP / (TP + FN))) - best$par[1] * z)^2 / variance)
  fit$chi_sq_test$p.value[] <- stats::pchisq(fit$chi_sq_test$statistic, nrow(counts) - length(start), lower.tail = FALSE)
  fit
}

settled_areas <- function(told) {
  ordered <- function(areas) lapply(unclass(areas), function(x) pmin(rev(unname(x)), 1))
  if (!is.null(told)) list(list(known = UNSETTLED, leaves = leaves_of(if (is.null(told$ci)) list(AUC = ordered(told$AUC)) else ordered(told))))
}

# lme4 leaves the Hessian out of a singular fit; this puts in that of its own deviance function.
with_hessian <- function(fit, deviance) {
  theta <- lme4::getME(fit, "theta")
  at <- c(theta, lme4::fixef(fit))
  hessian <- stats::optimHess(at, deviance, control = list(ndeps = rep(1e-3, length(at))))
  # A variance of zero leaves a direction in which nothing changes.
  diag(hessian)[seq_along(theta)] <- diag(hessian)[seq_along(theta)] + 1e-4
  fit@optinfo$derivs <- list(gradient = 0 * at, Hessian = hessian)
  fit
}

with_full_likelihood <- function(fit) {
  n <- stats::weights(fit)
  y <- lme4::getME(fit, "y")
  fit@devcomp$cmp[["dev"]] <- fit@devcomp$cmp[["dev"]] - 2 * sum(stats::dbinom(round(y * n), n, y, log = TRUE))
  fit
}

# The fit with a known fault put right, by the fault's name. Later calls on it are repeated on these.
# `again` repeats the call with some arguments changed.
repairs_of <- function(made, again) {
  fit <- made$refits$strict %||% made$value
  if (inherits(fit, "phm")) return(stats::setNames(list(settled_phm(fit, made$arguments)), UNSETTLED))
  if (inherits(fit, "diagmeta")) return(list(`diagmeta-empty-group` = oracle("compat_diagmeta")$without_empty_groups(fit)))
  if (inherits(fit, "rma.uni.trimfill")) return(list(strict = strictly_filled(fit)))
  if (!inherits(fit, "glmerMod")) return(NULL)
  deviance <- function() again(list(control = oracle("compat_lme4")$STRICT, devFunOnly = TRUE))
  list(`lme4-singular-vcov` = if (lme4::isSingular(fit)) with_hessian(fit, deviance()),
       `lme4-quadrature-loglik` = if (lme4::getME(fit, "devcomp")$dims[["nAGQ"]] > 1) with_full_likelihood(fit))
}

# metafor's trimfill takes no tolerance for its last fit, so that fit is made again.
strictly_filled <- function(fit) {
  options <- c(fit[c("yi", "vi", "method", "test", "level")], precision_of(fit, "rma")$strict)
  again <- do.call(metafor::rma, options)
  parts <- c("b", "beta", "se", "zval", "pval", "ci.lb", "ci.ub", "vb", "tau2", "se.tau2", "I2", "H2", "QM", "QMp", "fit.stats")
  fit[parts] <- again[parts]
  fit
}
