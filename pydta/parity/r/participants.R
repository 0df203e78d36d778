# The long form of participant rows. It takes the place of design.R's, so that the likelihood in
# binomial.R and the search in direct.R serve both.
# uses: direct, participants_slopes
#
# spec$margins has, for sens and spec: `people` (study, result, covariates), `studies` (study-level
# covariates), the terms `inner` and `outer` of each, the columns with random `slopes`, and for
# the studies that have only a table, `y`, `n` and the reported `means`.

margin_form <- function(part, spec, margin) {
  people <- part$people
  positive <- if (is.null(spec$threshold)) people$result == 1 else
    if (spec$direction == "higher") people$result >= spec$threshold else people$result <= spec$threshold
  extra <- length(part$n)
  study <- c(people$study, nrow(part$studies) - extra + seq_len(extra))
  rows <- data.frame(y = c(1 * (positive == (margin == 1)), part$y), n = c(rep(1, nrow(people)), part$n),
                     margin = margin, block = 1, cluster = study, table = seq_along(study) > nrow(people))
  X <- margin_matrix(part$studies, part$outer)[study, , drop = FALSE]
  own <- margin_matrix(people, part$inner)
  for (name in colnames(own)[-1]) {
    means <- ave(own[, name], people$study)
    added <- list()
    if (spec$effects != "across") added$within <- c(own[, name] - means, rep(0, extra))
    means <- c(means, part$means[[name]])
    if (spec$effects != "within" && diff(range(means[rows$n > 0])) > 1e-9) added$across <- means
    for (kind in names(added)) X <- cbind(X, matrix(added[[kind]], dimnames = list(NULL, paste(kind, name))))
  }
  colnames(X) <- paste0(MARGINS[margin], "|", colnames(X))
  list(rows = rows, X = X)
}

# With spec$merge, identical participants share a row, whose binomial coefficient is `constant`.
long_form <- function(spec) {
  parts <- lapply(1:2, function(margin) margin_form(spec$margins[[margin]], spec, margin))
  rows <- rbind(parts[[1]]$rows, parts[[2]]$rows)
  column_margin <- rep(1:2, vapply(parts, function(part) ncol(part$X), 0))
  X <- matrix(0, nrow(rows), length(column_margin),
              dimnames = list(NULL, c(colnames(parts[[1]]$X), colnames(parts[[2]]$X))))
  for (margin in 1:2) X[rows$margin == margin, column_margin == margin] <- parts[[margin]]$X
  # Free of the order of the rows, and of their merging.
  design <- colSums((X + X^2) * (rows$y * sin(rows$cluster) + rows$n)) / sum(rows$n)
  if (isTRUE(spec$merge)) {
    key <- do.call(paste, c(rows["cluster"], as.data.frame(X)))
    counts <- rowsum(rows[c("y", "n")], key, reorder = FALSE)
    rows <- replace(rows[!duplicated(key), ], c("y", "n"), counts)
    X <- X[!duplicated(key), , drop = FALSE]
  }
  list(rows = rows, X = X, column_margin = column_margin, blocks = 1, covariance = spec$covariance,
       design = design, effects = c(paste0(MARGINS, "|(Intercept)"), spec$slopes),
       constant = with(rows[!rows$table, ], sum(lchoose(n, y))))
}

# Orthogonal fixed effects and random effects of unit size, so that units cannot upset a search.
conditioned <- function(model) {
  X <- model$X[, model$free, drop = FALSE]
  basis <- solve(qr.R(qr(X))) * sqrt(nrow(X) / 2)
  Z <- model$X[, model$effects, drop = FALSE]
  size <- sqrt(colSums(Z^2) / pmax(colSums(Z != 0), 1))
  kept <- size > 0 & model$covariance != "zero"
  list(X = X %*% basis, basis = basis, Z = sweep(Z, 2, size, "/")[, kept, drop = FALSE], size = size,
       kept = kept)
}

# The data and formula for a mixed-model package, one row a participant.
participant_formula <- function(model, scaled) {
  fixed <- sprintf("b%d", seq_len(ncol(scaled$X)))
  effects <- sprintf("z%d", seq_len(ncol(scaled$Z)))
  data <- cbind(model$rows, setNames(data.frame(scaled$X, scaled$Z), c(fixed, effects)))
  if (model$covariance == "unstructured") effects <- paste(effects, collapse = " + ")
  random <- sprintf("(0 + %s | cluster)", effects)
  list(data = data, formula = reformulate(c("0", fixed, random), quote(cbind(y, n - y))))
}

# Estimates on the conditioned scale, put back. `blocks` are the covariance matrices in order.
participant_values <- function(model, scaled, beta, V, blocks, llf) {
  full <- model$fixed_at[model$column_margin]
  full[is.na(full)] <- 0
  full[model$free] <- scaled$basis %*% beta
  se <- replace(NaN * full, model$free, sqrt(diag(scaled$basis %*% as.matrix(V) %*% t(scaled$basis))))
  Sigma <- diag(0, length(scaled$kept))
  places <- which(scaled$kept)
  for (block in blocks) {
    here <- head(places, nrow(block))
    Sigma[here, here] <- block / outer(scaled$size[here], scaled$size[here])
    places <- setdiff(places, here)
  }
  list(design = model$design, beta = setNames(full, colnames(model$X)), se = setNames(se, colnames(model$X)),
       Sigma = Sigma, llf = as.numeric(llf) - model$constant, separated = model$separated)
}

# A package's estimates, with Laplace's approximation at them recomputed here.
package_values <- function(model, scaled, beta, V, blocks, llf, expected) {
  values <- participant_values(model, scaled, beta, V, blocks, llf)
  if (!ncol(scaled$Z)) return(values)
  direct <- many_effects_loglik(model, scaled, expected)(beta, conditioned_root(scaled, values$Sigma))
  c(values, list(llf_direct = direct$value - model$constant))
}

fit_participants_direct <- function(spec, nodes, expected = FALSE, start = NULL) {
  spec$merge <- TRUE
  model <- binomial_model(spec)
  if (length(spec$slopes)) return(fit_with_slopes(model, nodes == 0, expected, start))
  if (!is.null(start)) start$Sigma <- matrix(start$Sigma[-2], 1)
  found <- fit_direct(spec, nodes, expected, start)
  c(found[c("design", "beta", "se")], list(Sigma = matrix(found$Sigma[c(1, 2, 2, 3)], 2),
    llf = found$llf - model$constant, separated = model$separated))
}
