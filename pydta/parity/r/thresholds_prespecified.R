# The tables that are pooled, where some thresholds may have been chosen for their result.

pooled_tables <- function(data) {
  data <- data[!data$prespecified %in% "no", ]
  studies <- length(unique(data$study))
  lone <- table(data$study)[as.character(data$study)] == 1 & !data$prespecified %in% "yes"
  unusual <- lone & table(data$threshold)[as.character(data$threshold)] < max(studies / 4, 2)
  if (sum(unusual) > sqrt(1.5 * studies)) data <- data[!lone, ]
  as.list(data[c("threshold", "TP")])
}
