# Profile limits for one mean over studies, and for a new study's value.
# A model has `loglik(mean, tau)`, and the `information(mean)` there would be if tau were 0.
# It may have a `least_share` of variance between studies.
# uses: profile

normal_studies <- function(y, v) list(
  k = length(y), start = c(mean(y), sd(y) + 0.1), information = function(mean) sum(1 / v),
  loglik = function(mean, tau) sum(dnorm(y, mean, sqrt(v + tau^2), log = TRUE)))

at_maximum <- function(model) {
  best <- optim(model$start, function(p) -model$loglik(p[1], p[2]), control = list(reltol = 1e-15, maxit = 2000))
  c(model, list(mean = best$par[1], llf = -best$value))
}

# A new study lies z standard deviations from the mean, and z has its normal density.
profile_ends <- function(model, level, adjusted, new_study = FALSE) {
  statistic <- function(value) {
    z_of <- function(tau) {
      if (!new_study) return(model$loglik(value, tau))
      reach <- sign(value - model$mean) * c(0, 8)
      optimize(function(z) model$loglik(value - tau * z, tau) - z^2 / 2, sort(reach), maximum = TRUE, tol = 1e-5)$objective
    }
    widest <- 3 * (abs(value - model$mean) + model$start[2])
    max(2 * (model$llf - max(z_of(0), optimize(z_of, c(0, widest), maximum = TRUE, tol = 1e-5)$objective)), 0)
  }
  information <- model$information(model$mean)
  excess <- function(distance, side) {
    found <- statistic(model$mean + side * distance)
    share <- max(between_share(found, distance^2 * information), model$least_share)
    sqrt(found) - sqrt(critical_statistic(list(varies = TRUE), method, share))
  }
  method <- list(ci = if (adjusted) "adjusted" else "profile", level = level, df = model$k - 1, means = 1)
  # As in profile.R, a limit beyond a thousandfold change is infinite.
  sapply(c(-1, 1), function(side) {
    limit <- model$mean + side * uniroot(excess, c(1, 6) / sqrt(information), side = side, extendInt = "upX", tol = 1e-7)$root
    if (side * limit > max(side * model$mean, 0) + 7) side * Inf else limit
  })
}

# Nothing for the methods that do not profile.
profiled_limits <- function(model, shown) {
  if (!shown$ci %in% c("profile", "adjusted")) return(NULL)
  ends <- function(new_study) profile_ends(model, shown$level, shown$ci == "adjusted", new_study)
  model <- at_maximum(model)
  list(random = ends(FALSE), prediction = if (model$k > 2) ends(TRUE))
}
