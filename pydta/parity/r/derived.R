# What a review reports beyond the summary point, computed from lme4's own Laplace fit.
# packages: lme4
# uses: design

review_glmer <- function(data, fixed = "0 + sens + spec", pair = seq_len(nrow(data)), ...) {
  long <- rbind(data, data)
  long$right <- c(data$TP, data$TN)
  long$wrong <- c(data$FN, data$FP)
  long$sens <- rep(1:0, each = nrow(data))
  long$spec <- 1 - long$sens
  long$pair <- factor(c(pair, pair))
  lme4::glmer(reformulate(c(fixed, "(0 + sens + spec | pair)"), quote(cbind(right, wrong))), long, binomial,
              control = lme4::glmerControl(optimizer = "bobyqa", tolPwrss = 1e-13, calc.derivs = TRUE,
                                           optCtrl = list(rhoend = 1e-9, maxfun = 1e5)), ...)
}

# lme4's three Cholesky entries and its fixed effects, with their covariance from its deviance.
all_parameters <- function(data, ...) {
  fit <- review_glmer(data, ...)
  deviance <- review_glmer(data, ..., devFunOnly = TRUE)
  x <- unname(c(lme4::getME(fit, "theta"), lme4::fixef(fit)))
  H <- differences(function(x) drop(differences(deviance, x, 1e-3)), x, 1e-3)
  list(fit = fit, x = x, C = 2 * solve(H))
}

moments_of <- function(x) list(A = x[4], B = x[5], vA = x[1]^2, vB = x[2]^2 + x[3]^2, cov = x[1] * x[2])

# A 95% delta-method interval, formed before `back` is applied.
delta <- function(model, f, back = identity) {
  slope <- differences(f, model$x, 1e-4)
  half <- qnorm(0.975) * sqrt(drop(slope %*% model$C %*% t(slope)))
  as.list(back(f(model$x) + c(estimate = 0, lower = -half, upper = half)))
}

mean_over <- function(f, low, high) integrate(f, low, high, rel.tol = 1e-11)$value / (high - low)

# Arends's five slopes, each from its definition as a regression or an axis.
sroc_slopes <- function(m) {
  S <- matrix(c(m$vA, -m$cov, -m$cov, m$vB), 2)
  b <- drop(c(1, -1) %*% S %*% c(1, 1)) / sum(S)
  axis <- eigen(S)$vectors[, 1]
  c(rutter_gatsonis = sqrt(m$vA / m$vB), sens_on_fpr = S[1, 2] / S[2, 2], fpr_on_sens = S[1, 1] / S[1, 2],
    d_on_s = (1 + b) / (1 - b), major_axis = axis[1] / axis[2])
}

measures <- function(data, fpr, prevalence, range) {
  model <- all_parameters(data)
  m <- moments_of(model$x)
  V <- model$C[4:5, 4:5]
  k <- nrow(data)
  on_log <- function(f) delta(model, function(x) log(f(moments_of(x))), exp)
  on_logit <- function(f) delta(model, function(x) qlogis(f(moments_of(x))), plogis)
  curve <- function(m, line) function(fpr) plogis(m$A + sroc_slopes(m)[[line]] * (qlogis(fpr) + m$B))
  lines <- setNames(nm = names(sroc_slopes(m)))
  observed <- range(data$FP / (data$FP + data$TN))

  over_studies <- function(f, mean, variance) 24 * mean_over(function(z) f(mean + sqrt(variance) * z) * dnorm(z), -12, 12)
  within <- function(mean, variance, n) over_studies(function(eta) 1 / dlogis(eta), mean, variance) * mean(1 / n)
  wA <- function(m) within(m$A, m$vA, data$TP + data$FN)
  wB <- function(m) within(m$B, m$vB, data$TN + data$FP)
  share <- function(between, within) between / (between + within)
  new_study <- function(mean, variance) as.list(plogis(mean + c(lower = -1, upper = 1) * qt(0.975, k - 2) * sqrt(variance)))

  ppv <- function(p, m) share(p * plogis(m$A), (1 - p) * plogis(-m$B))
  npv <- function(p, m) share((1 - p) * plogis(m$B), p * plogis(-m$A))
  people <- 1000 * c(prevalence, 1 - prevalence)
  right <- round(people * rbind(unlist(on_logit(function(m) plogis(m$A))), unlist(on_logit(function(m) plogis(m$B)))))
  wrong <- people - right[, c(1, 3, 2)]

  b <- function(m) (m$vB / m$vA)^0.25
  hsroc <- list(
    accuracy = delta(model, function(x) with(moments_of(x), A * b(moments_of(x)) + B / b(moments_of(x)))),
    threshold = delta(model, function(x) with(moments_of(x), A * b(moments_of(x)) - B / b(moments_of(x))) / 2),
    shape = delta(model, function(x) 2 * log(b(moments_of(x)))),
    var_accuracy = on_log(function(m) 2 * (sqrt(m$vA * m$vB) + m$cov)),
    var_threshold = on_log(function(m) (sqrt(m$vA * m$vB) - m$cov) / 2))
  radius <- sqrt(2 * qf(0.95, 2, k - 2))
  # An ellipse is fixed by its extent along three directions.
  extent <- function(M) sapply(list(1:0, 0:1, c(1, 1)), function(a) sum(a * c(m$A, m$B)) + radius * sqrt(drop(a %*% M %*% a)))

  list(
    lines = lapply(lines, function(line) curve(m, line)(fpr)),
    areas = lapply(lines, function(line) on_logit(function(m) mean_over(curve(m, line), 0, 1))),
    confidence_extent = extent(V), prediction_extent = extent(V + matrix(c(m$vA, m$cov, m$cov, m$vB), 2)),
    fit = list(
      hsroc = hsroc,
      auc = on_logit(function(m) mean_over(curve(m, 1), 0, 1)),
      partial_auc = on_logit(function(m) mean_over(curve(m, 1), observed[1], observed[2])),
      heterogeneity = list(
        i2_sensitivity = on_logit(function(m) share(m$vA, wA(m))),
        i2_specificity = on_logit(function(m) share(m$vB, wB(m))),
        i2_bivariate = on_logit(function(m) share(sqrt(m$vA * m$vB - m$cov^2), sqrt(wA(m) * wB(m)))),
        prediction_sensitivity = new_study(m$A, m$vA + V[1, 1]),
        prediction_specificity = new_study(m$B, m$vB + V[2, 2]),
        averaged_sensitivity = on_logit(function(m) over_studies(plogis, m$A, m$vA)),
        averaged_specificity = on_logit(function(m) over_studies(plogis, m$B, m$vB)))),
    post_test = list(positive = on_logit(function(m) ppv(prevalence, m)),
                     negative = on_logit(function(m) 1 - npv(prevalence, m))),
    predictive_values = as.list(setNames(
      unlist(c(on_logit(function(m) ppv(prevalence, m)), on_logit(function(m) npv(prevalence, m)))),
      paste0(rep(c("ppv", "npv"), each = 3), c("", "_lower", "_upper")))),
    unconditional = lapply(list(ppv = ppv, npv = npv), function(value)
      on_logit(function(m) mean_over(function(p) value(p, m), range[1], range[2]))),
    per_1000 = as.data.frame(rbind(right[1, ], wrong[1, ], right[2, ], wrong[2, ])),
    revman = c(unname(sapply(hsroc, `[[`, "estimate")), m$A, m$B, m$vA, m$vB, m$cov, m$cov / sqrt(m$vA * m$vB),
               sqrt(diag(V)), V[1, 2], k))
}

# One study's Laplace log-likelihood, at any parameters.
study_loglik <- function(x, right, n) {
  L <- matrix(c(x[1], x[2], 0, x[3]), 2)
  u <- c(0, 0)
  for (step in 1:60) {
    p <- plogis(x[4:5] + drop(L %*% u))
    H <- diag(2) + crossprod(L, n * p * (1 - p) * L)
    move <- solve(H, drop(crossprod(L, right - n * p)) - u)
    if (max(abs(move)) < 1e-12) break
    u <- u + move / max(1, abs(move))
  }
  sum(dbinom(right, n, p, log = TRUE)) - sum(u^2) / 2 - log(det(H)) / 2
}

study_diagnostics <- function(data) {
  model <- all_parameters(data)
  fit <- model$fit
  k <- nrow(data)
  effects <- lme4::ranef(fit, condVar = TRUE)$pair
  u <- unname(as.matrix(effects))
  sd <- t(sqrt(apply(attr(effects, "postVar"), 3, diag)))
  Sigma <- matrix(lme4::VarCorr(fit)$pair, 2)
  eta <- sweep(u, 2, lme4::fixef(fit), "+")
  right <- cbind(data$TP, data$TN)
  n <- right + cbind(data$FN, data$FP)
  by_margin <- function(prefix, values, suffix = "")
    setNames(as.data.frame(unname(values)), paste0(prefix, c("sensitivity", "specificity"), suffix))

  scores <- t(sapply(1:k, function(i) differences(function(x) study_loglik(x, right[i, ], n[i, ]), model$x, 1e-5)))
  information <- lapply(1:k, function(i) solve(Sigma + diag(1 / (n[i, ] * dlogis(eta[i, ])))))
  C <- solve(Reduce(`+`, information))
  shares <- t(sapply(information, function(each) diag(C %*% each %*% C)))
  list(
    empirical_bayes = cbind(by_margin("", plogis(eta)), by_margin("", plogis(eta - qnorm(0.975) * sd), "_lower"),
                            by_margin("", plogis(eta + qnorm(0.975) * sd), "_upper")),
    diagnostics = cbind(by_margin("effect_", u), by_margin("residual_", u / sqrt(sweep(-sd^2, 2, diag(Sigma), "+"))),
                        by_margin("deviance_", matrix(residuals(fit, "deviance"), k)),
                        mahalanobis = mahalanobis(u, c(0, 0), cov(u)),
                        cooks_distance = 2 * rowSums((scores %*% model$C) * scores)),
    weights = list(logit_sens = 100 * shares[, 1] / C[1, 1], logit_spec = 100 * shares[, 2] / C[2, 2],
                   overall = 100 * rowSums(shares) / sum(diag(C))))
}

refits <- function(data, by, fewest) {
  summaries <- function(parts) as.data.frame(t(sapply(parts, function(kept) {
    setNames(plogis(lme4::fixef(review_glmer(data[kept, ]))), c("sensitivity", "specificity"))
  })))
  steps <- lapply(sort(unique(data[[by]])), function(step) data[[by]] <= step)
  list(leave_one_out = summaries(-seq_len(nrow(data))),
       cumulative = summaries(Filter(function(kept) sum(kept) >= fewest, steps)))
}

# The second test against the first, and both tests' accuracy.
comparison <- function(data, test, paired = NULL) {
  data$second <- as.numeric(factor(data[[test]])) - 1
  pair <- if (is.null(paired)) seq_len(nrow(data)) else match(data[[paired]], data[[paired]])
  model <- all_parameters(data, "0 + sens + spec + sens:second + spec:second", pair)
  at <- function(x, second) plogis(x[4:5] + second * x[6:7])
  rows <- list()
  for (i in 1:2) rows <- c(rows, list(delta(model, function(x) at(x, 1)[i] - at(x, 0)[i]),
                                      delta(model, function(x) log(at(x, 1)[i] / at(x, 0)[i]), exp)))
  rows <- c(rows, list(delta(model, function(x) x[6] + x[7], exp)))
  z <- c(model$x[6:7] / sqrt(diag(model$C)[6:7]), sum(model$x[6:7]) / sqrt(sum(model$C[6:7, 6:7])))
  against <- function(fixed) {
    table <- anova(review_glmer(data, fixed, pair), model$fit)
    list(statistic = table$Chisq[2], df = table$Df[2], p = table$`Pr(>Chisq)`[2])
  }
  list(compare = cbind(do.call(rbind, lapply(rows, as.data.frame)), p = 2 * pnorm(-abs(z[c(1, 1, 2, 2, 3)]))),
       both_margins = against("0 + sens + spec"), sensitivity_only = against("0 + sens + spec + spec:second"))
}

prediction <- function(data, ages) {
  data$decades <- (data$age - 55) / 10
  model <- all_parameters(data, "0 + sens + spec + sens:decades + spec:decades")
  margin <- function(i, name) {
    values <- sapply((ages - 55) / 10, function(d) unlist(delta(model, function(x) x[3 + i] + d * x[5 + i], plogis)))
    setNames(as.data.frame(t(values)), paste0(name, c("", "_lower", "_upper")))
  }
  cbind(margin(1, "sensitivity"), margin(2, "specificity"))
}
