# The staging table itself: its counts and its cuts.
# uses: spreads
#
# `view` has the labels (stages, results, logits, terms), the design row `at`, `level`, `ci`,
# `graded` for each result, and `side`, results by stages: -1 understages, 0 is correct, 1
# overstages and 2 is no stage.

# Studies by results by stages.
cell_array <- function(spec, column = "y") {
  with(spec$cells, unname(tapply(spec$cells[[column]], list(study, result, stage), sum)))
}

# pydta counts the entries of a list from zero.
numbered <- function(items, from = 0) setNames(items, from + seq_along(items) - 1)

# For each cut, which cells are diseased and which positive. A result that is no stage is wrong.
staging_cuts <- function(view) {
  side <- view$side
  graded <- view$graded > 0
  cuts <- list()
  for (stage in seq_len(ncol(side))[-1]) {
    # A merged result that is correct on both sides leaves no cut here.
    if (any(side[, stage - 1] == 0 & side[, stage] == 0)) next
    lowest <- if (all(side == 2)) which(graded)[-1] else head(which(side[, stage] %in% 0:1), 1)
    for (result in lowest) {
      diseased <- col(side) >= stage
      positive <- row(side) >= result
      positive[!graded, ] <- !diseased[!graded, ]
      cuts <- c(cuts, list(list(diseased = diseased, positive = positive)))
    }
  }
  numbered(cuts)
}

method_of <- function(spec, view, ci = view$ci) {
  whole <- list(ci = ci, level = view$level, df = max(nrow(spec$x) - ncol(spec$x), 1), means = ncol(spec$x))
  spreads <- level_spreads(spec$level_of, nrow(spec$x))
  in_level(whole, spreads, c(view$in_level, which.min(spreads$df))[1])
}

# Clopper and Pearson's upper limit for no event among n.
none_among <- function(n, level) qbeta((1 + level) / 2, 1, n)

study_counts <- function(spec) {
  counts <- cell_array(spec)
  rows <- lapply(seq_len(nrow(counts)), function(i) as.list(as.vector(counts[i, , ])))
  list(printed = list(counted = list(counts = rows)))
}
