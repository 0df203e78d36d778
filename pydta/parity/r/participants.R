# The long form of participant rows. It takes the place of design.R's, so that the likelihood in
# binomial.R and the search in direct.R serve both.
# uses: direct, participants_slopes, spreads
#
# spec$margins has, for sens and spec: `people` (study, result, covariates), `studies` (study-level
# covariates), the terms `inner` and `outer` of each, the columns with random `slopes`, and for
# the studies that have only a table, `y`, `n` and the reported `means`. A participant's missing
# covariate is NA. With spec$apart, each term's slopes are a block of the covariance. The two
# intercepts are one too, for each block of `spreads`.

# What being complete, or not, adds to a participant's predictor, from the two sampling fractions.
selection_offset <- function(right, study, complete, link) {
  total <- function(values, ...) ave(1 * values, study, ..., FUN = sum)
  share <- total(right | TRUE, complete) / total(right | TRUE)
  fraction <- function(these) (total(these, complete) + share) / (total(these) + 1)
  rate <- (total(right) + 0.5) / (total(right | TRUE) + 1)
  linkfun <- make.link(link)$linkfun
  linkfun(plogis(qlogis(rate) + log(fraction(right) / fraction(!right)))) - linkfun(rate)
}

margin_form <- function(part, spec, margin) {
  people <- part$people
  positive <- if (is.null(spec$threshold)) people$result == 1 else
    if (spec$direction == "higher") people$result >= spec$threshold else people$result <= spec$threshold
  extra <- length(part$n)
  study <- c(people$study, nrow(part$studies) - extra + seq_len(extra))
  rows <- data.frame(y = c(1 * (positive == (margin == 1)), part$y), n = c(rep(1, nrow(people)), part$n),
                     margin = margin, block = 1, cluster = study, table = seq_along(study) > nrow(people))
  X <- margin_matrix(part$studies, part$outer)[study, , drop = FALSE]
  complete <- complete.cases(people)
  own <- margin_matrix(people[complete, ], part$inner)
  rows$complete <- c(complete, logical(extra))
  rows$offset <- 0
  if (!all(complete) && spec$effects != "across") {
    rows$offset[!rows$table] <- selection_offset(rows$y[!rows$table] == 1, people$study, complete, spec$link)
  }
  for (name in colnames(own)[-1]) {
    by_study <- c(tapply(own[, name], factor(people$study[complete], seq_len(nrow(part$studies) - extra)), mean), part$means[[name]])
    by_study[is.na(by_study)] <- mean(by_study[unique(study[rows$n > 0])], na.rm = TRUE)
    means <- unname(by_study[study])
    added <- list()
    here <- which(complete)
    if (spec$effects != "across") added$within <- replace(numeric(nrow(rows)), here, own[, name] - means[here])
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
    key <- do.call(paste, c(rows[c("cluster", "complete")], as.data.frame(X)))
    counts <- rowsum(rows[c("y", "n")], key, reorder = FALSE)
    rows <- replace(rows[!duplicated(key), ], c("y", "n"), counts)
    X <- X[!duplicated(key), , drop = FALSE]
  }
  spreads <- level_spreads(spec$level_of, nrow(spec$margins[[1]]$studies))
  intercepts <- strrep(" ", rep(seq_len(spreads$count) - 1, each = 2))
  list(rows = rows, X = X, spreads = spreads, column_margin = column_margin, blocks = 1, covariance = spec$covariance,
       design = design, effects = c(paste0(MARGINS, "|(Intercept)"), spec$slopes),
       effect_block = c(intercepts, if (isTRUE(spec$apart)) sub("^[a-z]+[|]", "", spec$slopes) else character(length(spec$slopes))),
       constant = with(rows[!rows$table, ], sum(lchoose(n, y))))
}

random_design <- function(model, X, block) columns_by_block(X[, model$effects, drop = FALSE], 2, block, model$spreads$count)

# Orthogonal fixed effects and random effects of unit size, so that units cannot upset a search.
conditioned <- function(model) {
  X <- model$X[, model$free, drop = FALSE]
  basis <- solve(qr.R(qr(X))) * sqrt(nrow(X) / 2)
  Z <- random_design(model, model$X, model$spreads$of_study[model$rows$cluster])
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
  block <- model$effect_block[scaled$kept]
  if (model$covariance == "unstructured") effects <- tapply(effects, factor(block, unique(block)), paste, collapse = " + ")
  random <- sprintf("(0 + %s | cluster)", effects)
  list(data = data, formula = reformulate(c("0", "offset(offset)", fixed, random), quote(cbind(y, n - y))))
}

# Estimates on the conditioned scale, put back. `blocks` are the covariance matrices in order.
participant_values <- function(model, scaled, beta, V, blocks, llf) {
  full <- model$fixed_at[model$column_margin]
  full[is.na(full)] <- 0
  full[model$free] <- scaled$basis %*% beta
  se <- replace(NaN * full, model$free, sqrt(diag(scaled$basis %*% as.matrix(V) %*% t(scaled$basis))))
  Sigma <- diag(0, length(scaled$kept))
  for (block in blocks) {
    here <- which(scaled$kept)[if (is.null(rownames(block))) TRUE else as.integer(sub("z", "", rownames(block)))]
    Sigma[here, here] <- block / outer(scaled$size[here], scaled$size[here])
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

fit_participants_direct <- function(spec, nodes, expected = FALSE, start = NULL, shown = NULL) {
  spec$merge <- TRUE
  model <- binomial_model(spec)
  if (length(spec$slopes) || model$spreads$count > 1 || any(model$rows$offset != 0)) {
    problem <- slopes_problem(model, nodes == 0, expected)
    return(direct_answer(problem, problem$from(start), spec, shown))
  }
  problem <- binomial_problem(model, spec, nodes, expected)
  as_blocks <- problem$values
  problem$values <- function(fit) with(as_blocks(fit), list(
    design = design, beta = beta, se = se, Sigma = matrix(Sigma[c(1, 2, 2, 3)], 2),
    llf = llf - model$constant, separated = model$separated))
  direct_answer(problem, problem$from(list(beta = start$beta, Sigma = matrix(start$Sigma[-2], 1))), spec, shown)
}

# A point holds the covariates, and the study's means of each column as "sens|mean x1".
design_at <- function(model, spec, points) lapply(1:2, function(margin) {
  part <- spec$margins[[margin]]
  prefix <- paste0(MARGINS[margin], "|")
  outer <- margin_matrix(points, part$outer)
  x <- matrix(0, nrow(points), ncol(model$X), dimnames = list(NULL, colnames(model$X)))
  x[, paste0(prefix, colnames(outer))] <- outer
  for (column in grep("[|](within|across) ", colnames(x)[model$column_margin == margin], value = TRUE)) {
    name <- sub(".*[|](within|across) ", "", column)
    mean <- points[[paste0(prefix, "mean ", name)]]
    x[, column] <- if (grepl("[|]across ", column)) mean else margin_matrix(points, part$inner)[, name] - mean
  }
  list(x = x, z = random_design(model, x, model$spreads$block[points$block]))
})

# `keep` says, for each margin, which of its participants count.
tables_of <- function(model, spec, keep = list(TRUE, TRUE)) {
  sums <- lapply(1:2, function(margin) {
    rows <- margin_form(spec$margins[[margin]], spec, margin)$rows
    kept <- replace(rep(isTRUE(keep[[margin]]), nrow(rows)), !rows$table, keep[[margin]])
    study <- factor(rows$cluster, seq_len(nrow(spec$margins[[margin]]$studies)))
    cbind(tapply(rows$y * kept, study, sum, default = 0), tapply((rows$n - rows$y) * kept, study, sum, default = 0))
  })
  data.frame(TP = sums[[1]][, 1], FP = sums[[2]][, 2], FN = sums[[1]][, 2], TN = sums[[2]][, 1])
}

# `tables` has the whole studies in the point's categories, and `people` only those in them.
evidence_at <- function(model, spec, point, categories) {
  in_study <- lapply(spec$margins, function(part) same_categories(part$studies, point, categories))
  here <- in_study[[1]] & in_study[[2]]
  keep <- lapply(spec$margins, function(part)
    if (any(categories %in% names(part$people))) same_categories(part$people, point, categories) %in% TRUE & complete.cases(part$people) else TRUE)
  means <- max(tapply(!grepl("[|]within ", colnames(model$X)), model$column_margin, sum))
  freedom <- in_level(list(df = length(here) - means, means = means), model$spreads, point$block)
  list(tables = tables_of(model, spec)[here | !any(here), ], count = freedom$df + freedom$means, df = max(freedom$df, 1),
       people = tables_of(model, spec, keep) * do.call(cbind, in_study)[, c(1, 2, 1, 2)])
}
