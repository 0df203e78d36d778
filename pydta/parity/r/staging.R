# What the staging oracles share: the logits, their design, and the values to compare.
# uses: spreads
#
# spec$cells has study, stage, result, y, and possible = 0 where covariates rule a cell out.
# spec$x has one row a study, spec$baselines one result a stage. spec$pieces lists the sets of
# stages that are independent, each with its kind, rank and blocks of logits. The random effects are
# the logits' own, once for each block of `spreads`.

staging_model <- function(spec) {
  cells <- spec$cells
  total <- ave(cells$y, cells$study, cells$stage, FUN = sum)
  pooled <- ave(cells$y, cells$stage, cells$result, FUN = sum)
  cells <- cells[total > 0 & pooled > 0 & cells$possible > 0, ]
  logits <- unique(cells[cells$result != spec$baselines[cells$stage], c("stage", "result")])
  logits <- logits[order(logits$stage, logits$result), ]
  cells$logit <- match(paste(cells$stage, cells$result), paste(logits$stage, logits$result), 0)

  # Orthogonal columns for each logit, so that a covariate such as a year is harmless.
  terms <- ncol(spec$x)
  transform <- matrix(0, nrow(logits) * terms, 0)
  x <- matrix(0, nrow(cells), nrow(logits) * terms)
  for (j in seq_len(nrow(logits))) {
    own <- (j - 1) * terms + seq_len(terms)
    rows <- spec$x[cells$study[cells$logit == j], , drop = FALSE]
    x[cells$logit == j, own] <- rows
    split <- qr(rows)
    kept <- seq_len(split$rank)
    block <- matrix(0, nrow(transform), split$rank)
    block[own[split$pivot[kept]], ] <- solve(qr.R(split)[kept, kept]) * sqrt(nrow(rows))
    transform <- cbind(transform, block)
  }
  spreads <- level_spreads(spec$level_of, nrow(spec$x))
  list(cells = cells, logits = logits, spreads = spreads, effects = nrow(logits) * spreads$count, transform = transform, x = x %*% transform, named_x = x)
}

# The effects of a "shared" piece as columns of weights on the logits: the `tendencies` to each kind
# of error, and the logits' `own` effects with the `stage` whose variance they have.
shared_effects <- function(piece, logits) {
  kinds <- function(result) {
    side <- if (all(piece$side == 2)) sign(result - piece$baselines[logits$stage]) else piece$side[cbind(result, logits$stage)]
    graded <- piece$graded[result] == 1
    cbind(graded & side < 0, graded & side > 0, !graded)
  }
  varies <- seq_len(nrow(logits)) %in% piece$blocks[[1]]
  tendencies <- (kinds(logits$result) - kinds(piece$baselines[logits$stage])) * varies
  tendencies <- tendencies[, colSums(tendencies != 0) > 0, drop = FALSE]
  only <- rowSums(tendencies[, colSums(tendencies != 0) == 1, drop = FALSE] != 0) > 0
  has_own <- varies & !(only & ave(1 * varies, logits$stage, FUN = sum) == 1)
  list(tendencies = tendencies, own = diag(nrow(logits))[, has_own, drop = FALSE], stage = logits$stage[has_own])
}

# The places of a block's effects, by default that of the point in `view`.
effects_of <- function(model, view, block = model$spreads$block[max(view$in_level, 1)]) (block - 1) * nrow(model$logits) + seq_len(nrow(model$logits))

staging_values <- function(model, beta, covariance, between, llf) {
  list(params = as.vector(model$transform %*% beta), cov_re = as.vector(between), llf = llf,
       bse = sqrt(diag(model$transform %*% covariance %*% t(model$transform))))
}
