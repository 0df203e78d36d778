# What R's plots draw, read from the device's display list.
# packages: metafor, pROC

# The arguments of each drawing operation of this kind, in the order drawn.
drawn <- function(drawing) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  grDevices::dev.control("enable")
  force(drawing)
  steps <- lapply(grDevices::recordPlot()[[1]], function(step) as.list(step[[2]]))
  function(kind) lapply(Filter(function(step) identical(step[[1]]$name, kind), steps), `[`, -1)
}

marks <- function(steps, type) {
  found <- lapply(Filter(function(step) step[[2]] == type, steps("C_plotXY")), function(step) cbind(step[[1]]$x, step[[1]]$y))
  stats::na.omit(do.call(rbind, found))[, , drop = FALSE]
}

odds_ratios <- function(data) metafor::rma(measure = "OR", ai = TP, bi = FN, ci = FP, di = TN, data = data,
                                           control = list(threshold = 1e-10))

forest <- function(data, scale) {
  transform <- if (scale != "none") stats::setNames(list(exp), scale)
  steps <- drawn(do.call(metafor::forest, c(list(odds_ratios(data), alim = c(-1e4, 1e4)), transform)))
  lines <- do.call(rbind, lapply(steps("C_segments"), function(step) unlist(step[1:4])))
  level <- lines[lines[, 2] == lines[, 4], ]
  written <- Filter(function(step) grepl("\\d, ", step[[2]][1]), steps("C_text"))[[1]]
  from_top <- function(values, heights) unname(values[order(-heights)])
  points <- marks(steps, "p")
  list(points = from_top(points[, 1], points[, 2]), lower = from_top(level[, 1], level[, 2]),
       upper = from_top(level[, 3], level[, 2]), diamond = steps("C_polygon")[[1]][[1]],
       reference = unname(lines[1, 1]), written = from_top(gsub(" +", " ", gsub("^ +|(?<=\\[) +", "", written[[2]], perl = TRUE)), written[[1]]$y))
}

funnel <- function(data, filled) {
  fit <- if (filled) metafor::trimfill(odds_ratios(data)) else odds_ratios(data)
  steps <- drawn(metafor::funnel(fit))
  points <- marks(steps, "p")
  points <- points[order(points[, 1]), ]
  centre <- steps("C_segments")[[1]][[1]]
  corner <- marks(steps, "l")[1, ]
  list(effects = points[, 1], errors = points[, 2], centre = centre, spread = abs(corner[1] - centre) / corner[2])
}

roc <- function(data, percent = FALSE) {
  curve <- pROC::roc(data$truth, data$first, percent = percent, quiet = TRUE)
  steps <- drawn({
    plot(curve, print.auc = TRUE)
    limits <- graphics::par("usr")
  })
  label <- steps("C_text")[[1]]
  list(curve = marks(steps, "l"), reversed = limits[1] > limits[2], chance = unlist(steps("C_abline")[[1]][1:2]),
       label = label[[2]], label_at = c(label[[1]]$x, label[[1]]$y))
}

base <- function(data) {
  steps <- drawn({
    plot(data$FP, data$TP)
    points(data$TN)
    lines(cbind(data$FN, data$TN))
    segments(data$FP, 0, data$FP, data$TP)
    polygon(c(1, 4, 2), c(1, 1, 5))
    rect(1, 2, 6, 9)
    abline(2, 0.5)
    text(data$FP[1:2], data$TP[1:2], c("a", "b"))
  })
  label <- steps("C_text")[[1]]
  list(points = marks(steps, "p"), line = marks(steps, "l"), segments = unname(do.call(cbind, steps("C_segments")[[1]][1:4])),
       polygon = unname(do.call(cbind, steps("C_polygon")[[1]][1:2])), straight = unname(unlist(steps("C_abline")[[1]][1:2])),
       rectangle = unname(unlist(steps("C_rect")[[1]][1:4])), labels = label[[2]], labels_at = cbind(label[[1]]$x, label[[1]]$y))
}
