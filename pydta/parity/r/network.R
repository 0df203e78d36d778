# The numbers of a network of tests, worked from a fit made in R.
# `points` has one for each test, and shown$network names the covariate and the tests.

tests_of <- function(points) {
  differs <- unlist(points[[1]]$at) != unlist(points[[2]]$at)
  table(points[[1]]$data$pair, points[[1]]$data[[names(points[[1]]$at)[differs]]]) > 0
}

# Each test against every one that has more studies.
every_contrast <- function(points) {
  pairs <- combn(order(-colSums(tests_of(points))), 2, simplify = FALSE)
  unlist(lapply(pairs, function(pair) contrasts_with(points[[pair[2]]], points[[pair[1]]])), FALSE)
}

network_numbers <- function(fit, points, method, labels, count = 20000) {
  counts <- crossprod(tests_of(points))
  named <- function(f) setNames(lapply(seq_along(labels), f), labels)
  found <- list(counts = named(function(i) setNames(as.list(counts[i, ]), labels)))
  if (!all(unlist(lapply(points, `[[`, "known"))) || !is.null(fit$draws) || method$ci == "informed") return(found)
  parts <- eigen(fit$C, symmetric = TRUE)
  errors <- parts$vectors %*% (sqrt(pmax(parts$values, 0)) * matrix(rnorm(count * length(fit$x)), ncol = count))
  if (method$ci %in% c("t", "adjusted")) errors <- t(t(errors) / sqrt(rchisq(count, method$df) / method$df))
  moments <- lapply(points, function(point) point$moments(fit$x + errors))
  rates <- lapply(1:2, function(margin) sapply(moments, function(m) points[[1]]$links[[margin]]$inverse(m[[margin]])))
  youden <- rates[[1]] + rates[[2]] - 1
  beats <- function(i, sign = 1) sign * (rates[[1]][, i] - rates[[1]]) > 0 & sign * (rates[[2]][, i] - rates[[2]]) > 0
  spread <- function(values) percentiles(list(effective = count), method, values)[c("estimate", "lower", "upper", "mcse")]
  # Both sides draw, and a share of zero here need not be zero there.
  error <- function(share) sqrt(2 * (share * (1 - share) + 1 / count) / count)
  c(found, list(
    dominance = named(function(i) {
      shares <- setNames(colMeans(beats(i)), labels)
      c(as.list(shares), list(mcse = as.list(error(shares))))
    }),
    ranking = named(function(i) {
      rank <- 1 + rowSums(youden > youden[, i])
      list(studies = counts[i, i], youden = spread(youden[, i]), rank = spread(rank),
           superiority = spread((2 * rowSums(beats(i)) + 1) / (2 * rowSums(beats(i, -1)) + 1)),
           probability_best = mean(rank == 1), mcse = list(probability_best = error(mean(rank == 1))))
    })))
}
