# Reitsma's model by metafor::rma.mv.
# packages: metafor
# uses: normal

fit_metafor <- function(spec) {
  model <- normal_model(spec)
  data <- model$rows
  if (nrow(data) > 4000) stop("more than 2,000 studies would need too much memory in metafor")
  size <- 2 * model$blocks
  data$effect <- factor(2 * (data$block - 1) + data$margin, seq_len(size))
  X <- model$X
  # REMLf = FALSE leaves out a constant, log |X'X| / 2, as mada does.
  arguments <- list(data$logit, data$variance, mods = X, intercept = FALSE, data = data,
                    method = if (model$restricted) "REML" else "ML",
                    control = list(REMLf = FALSE, rel.tol = 1e-10, iter.max = 1000, eval.max = 2000))
  Sigma <- matrix(0, model$blocks, 3)
  if (model$covariance != "zero") {
    arguments$random <- ~ effect | cluster
    arguments$struct <- if (model$covariance == "diagonal") "DIAG" else "UN"
    if (model$covariance == "unstructured" && model$blocks > 1) {
      block <- rep(seq_len(model$blocks), each = 2)
      same <- outer(block, block, "==")
      arguments$rho <- ifelse(same[lower.tri(same)], NA, 0)
    }
  }
  fit <- do.call(metafor::rma.mv, arguments)
  if (model$covariance != "zero") {
    first <- seq(1, size, by = 2)
    Sigma <- cbind(diag(fit$G)[first], fit$G[cbind(first, first + 1)], diag(fit$G)[first + 1])
  }
  fitted_values(model, spec, coef(fit), vcov(fit), Sigma, logLik(fit) + model$jacobian,
                normal_gls(model, Sigma)$llf)
}
