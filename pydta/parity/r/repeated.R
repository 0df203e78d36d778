# One model on many reviews, for simulations. An error fails that review only.

each_review <- function(data, fit_one) {
  rows <- lapply(split(data, data$review), function(review) {
    fit <- tryCatch(
      c(suppressMessages(suppressWarnings(fit_one(review))), error = ""),
      error = function(e) {
        list(mean = c(NA, NA), v = matrix(NA, 2, 2), converged = FALSE, boundary = FALSE,
             error = conditionMessage(e))
      }
    )
    data.frame(
      mean_sens = fit$mean[[1]], mean_spec = fit$mean[[2]],
      se_sens = sqrt(fit$v[1, 1]), se_spec = sqrt(fit$v[2, 2]), cov_means = fit$v[1, 2],
      converged = fit$converged, boundary = fit$boundary, error = fit$error
    )
  })
  do.call(rbind, rows)
}

two_rows_a_study <- function(review) {
  k <- nrow(review)
  data.frame(
    study = factor(rep(seq_len(k), 2)), sens = rep(1:0, each = k), spec = rep(0:1, each = k),
    right = c(review$TP, review$TN), wrong = c(review$FN, review$FP)
  )
}

bivariate_formula <- cbind(right, wrong) ~ 0 + sens + spec + (0 + sens + spec | study)
