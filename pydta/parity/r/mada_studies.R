# mada's descriptive and univariate functions.
# packages: mada, metafor
# uses: mada_tools

rates <- function(data) list(sens = mada::sens(data), spec = mada::spec(data), fpr = mada::fpr(data))

helpers <- function(rho, N, level, x, weights) {
  q <- mada::cochran.Q(x, weights)
  limits <- mada::CIrho(rho, N, level)
  list(CIrho = unname(limits), cochran_Q = unname(q), names = c(colnames(limits), names(q)))
}

link <- function(p, ...) {
  made <- mada::talpha(...)
  eta <- made$linkfun(p)
  list(linkfun = eta, linkinv = made$linkinv(eta), mu_eta = made$mu.eta(eta), name = made$name)
}

madad <- function(data, vectors = FALSE, ...) {
  args <- list(...)
  found <- if (vectors) call_r(mada::madad, NULL, c(data[c("TP", "FN", "FP", "TN")], args))
           else call_r(mada::madad, data, args)
  values <- lapply(found[c("sens", "spec", "fpr", "DOR", "posLR", "negLR")], function(parts) {
    setNames(lapply(parts, unname), sub(".", "_", names(parts), fixed = TRUE))
  })
  # An odds ratio's limit can be so large that an absolute tolerance is below its last digit.
  values$log_DOR_ci <- log(values$DOR$DOR_ci)
  values$DOR$DOR_ci <- NULL
  # With suppress = FALSE, mada returns no tests.
  tests <- lapply(Filter(length, list(sens_htest = found$sens.htest, spec_htest = found$spec.htest)), function(test) {
    list(statistic = unname(test$statistic), parameter = unname(test$parameter), p_value = test$p.value)
  })
  c(values, tests, found[c("cor_sens_fpr", "nobs", "level", "method")])
}

# Every count from 0 to n, as the sensitivities of n + 1 studies.
intervals <- function(n, method, level) {
  x <- 0:n
  theirs <- unname(mada::madad(data.frame(TP = x, FN = n - x, FP = 1, TN = 2), method = method, level = level,
                               correction.control = "none")$sens$sens.ci)
  right <- theirs
  if (method == "arcsine") {
    angle <- outer(asin(sqrt((x + 3 / 8) / (n + 3 / 4))), c(-1, 1) * qnorm((1 + level) / 2) / sqrt(4 * n), "+")
    right[angle < 0] <- 0
    right[angle > pi / 2] <- 1
  }
  right[1, 1] <- 0
  right[n + 1, 2] <- 1
  if (method == "modified jeffreys") {
    right[1, ] <- binom.test(0, n, conf.level = level)$conf.int
    right[n + 1, ] <- binom.test(n, n, conf.level = level)$conf.int
  }
  list(limits = theirs, evidence = list(`mada-extreme-limits` = instead(list(limits = right))))
}

# mada draws one uniform number, always the first from seed 123, and solves to about 1e-4.
witting <- function(data, level) {
  theirs <- unname(mada::madad(data, method = "witting", level = level)$sens$sens.ci)
  set.seed(123)
  u <- runif(1)
  solved <- function(tail) t(mapply(function(x, n) vapply(c(1 - tail, tail), function(target) {
    uniroot(function(p) pbinom(x - 1, n, p) + u * dbinom(x, n, p) - target, 0:1, tol = 1e-14)$root
  }, 0), data$TP, data$TP + data$FN))
  list(limits = theirs, evidence = list(
    `mada-witting` = instead(list(limits = solved((1 - level) / 2)), solved(1 - level), theirs, 1e-4)))
}

madauni <- function(data, level = 0.95, ...) {
  args <- list(...)
  fit <- call_r(mada::madauni, data, args)
  told <- summary(fit, level = level)
  values <- list(coef = unname(coef(fit)), se = sqrt(c(vcov(fit))), tau_sq = unname(fit$tau_sq), weights = fit$weights,
                 theta = fit$theta, confint = unname(confint(fit, level = level)), CQ = unname(fit$CQ),
                 CIcoef = unname(told$CIcoef), Isq = unname(told$Isq), names = unlist(dimnames(told$CIcoef)))
  y <- log(fit$theta)
  v <- fit$descr[[fit$type]][[3]]^2
  if (fit$method == "DSL") {
    other <- metafor::rma(y, v, method = "DL", level = 100 * level)
    limits <- confint(other, level = 100 * level, control = list(tol = 1e-14, tau2.max = 1e4))$random[1:2, ]
    right <- list(CQ = c(other$QE, other$QEp, other$k - 1), Isq = other$I2,
                  CIcoef = unname(rbind(told$CIcoef[1:2, ], limits)))
    evidence <- list(`mada-q` = instead(right, mada::cochran.Q(y, 1 / (v + fit$tau_sq)), fit$CQ))
  } else {
    cells <- data[if (fit$type == "negLR") c("FN", "TP", "TN", "FP") else c("TP", "FN", "FP", "TN")]
    other <- metafor::rma.mh(cells[[1]], cells[[2]], cells[[3]], cells[[4]], level = 100 * level,
                             measure = if (fit$type == "DOR") "OR" else "RR")
    row <- unname(c(other$b, other$ci.lb, other$ci.ub))
    q <- sum((y - row[1])^2 / v)
    right <- list(coef = row[1], se = unname(other$se), confint = row[-1], CIcoef = unname(rbind(exp(row), row)),
                  CQ = c(q, pchisq(q, length(y) - 1, lower.tail = FALSE), length(y) - 1))
    faulty <- c(log(weighted.mean(fit$theta, fit$weights)), mada::cochran.Q(fit$theta, fit$weights))
    evidence <- list(`mada-mantel-haenszel` = instead(right, faulty, c(coef(fit), fit$CQ)))
  }
  c(values, list(evidence = evidence))
}
