# The HSROC likelihood in Rutter and Gatsonis's own terms, maximised in base R.
# uses: direct

PARTS <- c("accuracy", "threshold", "shape")

# The link of a correct result is exp(-side * shape / 2) * (accuracy / 2 + side * threshold), where
# side is 1 for the diseased and -1 for the others.
hsroc_model <- function(spec) {
  data <- spec$data
  parts <- lapply(setNames(nm = PARTS), function(part) {
    terms <- spec$terms[[part]]
    X <- if (length(terms)) margin_matrix(data, terms) else matrix(0, nrow(data), 0)
    colnames(X) <- sprintf("%s|%s", part, colnames(X))
    rbind(X, X)
  })
  rows <- long_form(list(data = data, terms = list(sens = list("1"), spec = list("1"))))$rows
  side <- 3 - 2 * rows$margin
  X <- cbind(parts$accuracy / 2, side * parts$threshold, -side * parts$shape / 2)
  model <- list(rows = rows, X = X, link = spec$link, blocks = max(data$block),
                shape = startsWith(colnames(X), "shape"))
  keep_rows(model, rows$n > 0)
}

# `sd` has one row a block: the standard deviations of accuracy and threshold.
hsroc_loglik <- function(model, beta, sd, rule) {
  rows <- model$rows
  g <- rows$cluster
  scale <- exp(drop(model$X %*% (beta * model$shape)))
  offset <- scale * drop(model$X %*% (beta * !model$shape))
  unit <- scale * cbind(0.5, 3 - 2 * rows$margin)
  Z <- unit * sd[rows$block, , drop = FALSE]
  mode <- cluster_modes(model, offset, Z, expected = is.null(rule))
  constant <- sum(lchoose(rows$n, rows$y)) - sum(log(mode$det)) / 2
  if (is.null(rule)) return(constant + sum(mode$height))

  grid <- expand.grid(first = seq_along(rule$z), second = seq_along(rule$z))
  shift <- outer(sqrt(mode$a / mode$det), rule$z[grid$second])
  u <- list(mode$u[, 1] + outer(mode$a^-0.5, rule$z[grid$first]) - mode$b / mode$a * shift, mode$u[, 2] + shift)
  by_row <- lapply(u, function(each) each[g, , drop = FALSE])
  eta <- offset + Z[, 1] * by_row[[1]] + Z[, 2] * by_row[[2]]
  terms <- link_terms(eta, model$link)
  height <- rowsum(rows$y * terms$right + (rows$n - rows$y) * terms$wrong, g) - (u[[1]]^2 + u[[2]]^2) / 2
  mass <- exp(sweep(height - mode$height, 2, rule$log_weight[grid$first] + rule$log_weight[grid$second], "+"))
  # The score is the posterior mean of the score given the random effects.
  residual <- (mass / rowSums(mass))[g, , drop = FALSE] * (rows$y * terms$up - (rows$n - rows$y) * terms$down)
  by_beta <- ifelse(model$shape, crossprod(model$X, rowSums(residual * eta)),
                    crossprod(model$X, rowSums(residual) * scale))
  by_sd <- rowsum(unit * sapply(by_row, function(each) rowSums(residual * each)), rows$block)
  structure(constant + sum(mode$height + log(rowSums(mass) / (2 * pi))), score = c(by_beta, by_sd))
}

# `nodes` is as in fit_direct.
fit_hsroc <- function(spec, nodes, start) {
  model <- hsroc_model(spec)
  p <- ncol(model$X)
  basis <- matrix(0, p, p)
  for (part in Filter(any, list(model$shape, !model$shape))) {
    basis[part, part] <- solve(qr.R(qr(model$X[, part, drop = FALSE]))) * sqrt(nrow(model$X)) / 2
  }
  at <- function(x, rule) hsroc_loglik(model, drop(basis %*% x[1:p]), matrix(x[-(1:p)], ncol = 2), rule)
  crude <- make.link(spec$link)$linkfun((model$rows$y + 0.5) / (model$rows$n + 1))
  neutral <- replace(numeric(p), !model$shape, qr.solve(model$X[, !model$shape], crude))
  starts <- list(c(solve(basis, unlist(start$beta)[colnames(model$X)]), sqrt(start$variances)),
                 c(solve(basis, neutral), rep(c(1, 0.5), each = model$blocks)))

  rule <- if (nodes > 1) hermite_rule(nodes)
  for (step in if (nodes == 0) c(0.6, 0.4, 0.24, 0.15, 0.09)) {
    rule <- trapezoid_rule(step)
    if (abs(at(starts[[1]], rule) - at(starts[[1]], trapezoid_rule(0.6 * step))) < 1e-6) break
  }
  last <- NULL
  loglik <- function(x) {
    if (!identical(x, last$x)) last <<- list(x = x + 0, value = at(x, rule))
    last$value
  }
  objective <- function(x) tryCatch(-as.numeric(loglik(x)), error = function(e) Inf)
  gradient <- function(x) {
    if (nodes > 0) return(drop(differences(objective, x, 2e-5)))
    score <- attr(loglik(x), "score")
    -c(crossprod(basis, score[1:p]), score[-(1:p)])
  }
  x <- best_of(starts, objective, gradient)$par
  # The exact score allows a short step, which the curved ridge of a poorly known shape needs.
  H <- differences(gradient, x, if (nodes == 0) 1e-5 else 5e-4)
  V <- basis %*% solve(profile_information((H + t(H)) / 2, p)) %*% t(basis)
  named <- function(values) setNames(drop(values), colnames(model$X))
  list(beta = named(basis %*% x[1:p]), se = named(sqrt(diag(V))),
       variances = matrix(x[-(1:p)]^2, ncol = 2), llf = -objective(x))
}
