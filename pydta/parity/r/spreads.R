# The levels of a study-level category, in a model with one row of covariates a study.

# `level_of` numbers each study's level, and is NULL if there is no category. Levels of under five
# studies count as one, which needs two degrees of freedom for a covariance of its own.
level_spreads <- function(level_of, k) {
  if (is.null(level_of)) level_of <- rep(1, k)
  sizes <- tabulate(level_of)
  group <- ifelse(sizes < 5, 0, seq_along(sizes))
  means <- ave(sizes, group, FUN = length)
  df <- ave(sizes, group, FUN = sum) - means
  owner <- ifelse(df < 2, group[which.max(df)], group)
  block <- match(owner, unique(owner))
  list(count = max(block), block = block, of_study = block[level_of], means = means,
       df = ifelse(df + means > 1 & length(unique(group)) > 1, pmax(df, 2), Inf))
}

# The method with the degrees of freedom of a level, by default the least, if those are fewer.
in_level <- function(method, spreads, level = which.min(spreads$df)) {
  if (spreads$df[level] < method$df) modifyList(method, list(df = spreads$df[level], means = spreads$means[level])) else method
}

# The first `leading` columns once for each block, with zeros in the rows of the others.
columns_by_block <- function(Z, leading, block, count) {
  own <- seq_len(leading)
  do.call(cbind, c(lapply(seq_len(count), function(b) Z[, own, drop = FALSE] * (block == b)), list(Z[, -own, drop = FALSE])))
}

# The studies and participants of each level that a report tabulates. `sizes` has each study's people.
level_evidence <- function(categories, sizes) lapply(categories, function(each) list(studies = length(each$members), participants = sum(sizes[unlist(each$members)])))

other_levels <- function(categories) Filter(function(each) !each$is_main, categories)
