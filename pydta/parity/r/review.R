# The counts in the tables of a whole review.

# Each row of each table holds its studies' four counts.
count_tables <- function(tables, everything) {
  c(lapply(tables, function(rows) lapply(rows, count_row)), list(overview = sizes_of(cells_of(everything), TRUE)))
}

cells_of <- function(row) as.data.frame(lapply(row[c("study", "TP", "FP", "FN", "TN")], function(x) as.numeric(unlist(x))))

# With `once`, only the largest table of each study counts.
sizes_of <- function(cells, once) {
  total <- with(cells, TP + FP + FN + TN)
  kept <- if (once) vapply(split(seq_along(total), cells$study), function(i) i[which.max(total[i])], 0L) else seq_along(total)
  list(studies = length(kept), participants = sum(total[kept]), diseased = sum((cells$TP + cells$FN)[kept]))
}

count_row <- function(row) {
  cells <- cells_of(row)
  found <- sizes_of(cells, isTRUE(row$once))
  if (!is.null(row$observed)) {
    rates <- with(cells_of(row$observed), list(sensitivity = TP / (TP + FN), specificity = TN / (TN + FP)))
    for (name in names(rates)) if (!all(is.na(rates[[name]]))) {
      found[paste0(c("lowest_", "highest_"), name)] <- as.list(range(rates[[name]], na.rm = TRUE))
    }
  }
  if (!is.null(row$aside)) {
    found$non_evaluable <- sum(unlist(row$aside))
    found$share <- found$non_evaluable / (found$non_evaluable + sum(unlist(row$evaluable)))
  }
  if (!is.null(row$outcome)) found$people <- with(cells, sum(if (row$outcome == "sensitivity") TP + FN else TN + FP))
  for (aspect in intersect(c("bias", "concern"), names(row))) {
    found[[paste0("high_", aspect)]] <- sum(vapply(row[[aspect]], function(words) any(words == "High"), NA))
    found[[paste0("low_", aspect)]] <- sum(vapply(row[[aspect]], function(words) all(words == "Low"), NA))
  }
  found
}
