# The coordinates that mada's plots draw.
# packages: mada
# uses: mada_tools

stacked <- function(shapes) do.call(rbind, shapes)
ends <- function(arrows) stacked(lapply(arrows, function(a) cbind(a[[1]], a[[2]], a[[3]], a[[4]])))

fit_plot <- function(data, model, ...) {
  fit <- if (model == "phm") mada::phm(data) else mada::reitsma(data, control = TIGHT)
  lines <- drawn(plot(fit, ...))$lines
  if (model != "phm" || length(lines) == 1) return(list(lines = stacked(lines)))
  banded <- function(level) {
    u <- lines[[1]][, 1]
    stacked(lapply(c(coef(fit)[1], confint(fit, level = level)[1, ]), function(theta) unname(cbind(u, u^theta))))
  }
  list(lines = stacked(lines), evidence = list(
    `mada-phm-band` = instead(list(lines = banded(list(...)$level)), banded(0.95), stacked(lines))))
}

crosshair <- function(data, fitted = FALSE, ...) {
  x <- if (fitted) mada::reitsma(data, control = TIGHT) else data
  list(whiskers = ends(drawn({
    plot(0:1)
    mada::crosshair(x, ...)
  })$C_arrows))
}

# mada stops at corr = "logit", so it is given the correlation that its help page describes.
ellipses <- function(data, corr = 0, ...) {
  if (corr == "logit") corr <- with(corrected(data), cor(log(TP / FN), log(FP / TN)))
  list(lines = stacked(drawn({
    plot(0:1)
    mada::ROCellipse(data, corr = corr, ...)
  })$lines))
}

forest <- function(data, of, subset = NULL, ...) {
  found <- mada::madad(data)
  shapes <- drawn(switch(of,
    madad = mada::forest(found, ...),
    madauni = mada::forest(mada::madauni(data), ...),
    numbers = mada::forestmada(found$spec$spec, found$spec$spec.ci, subset = if (length(subset)) as.integer(subset), ...)))
  corners <- lapply(shapes$C_polygon, function(shape) sort(shape[[1]]))
  list(limits = na.omit(ends(shapes$C_arrows))[, c(1, 3)], diamonds = unlist(corners))
}

# The numbers written beside the rows.
forest_text <- function(x, subset, digits) {
  written <- function(x, ...) {
    texts <- drawn(mada::forestmada(x, cbind(x - 1, x + 1), digits = digits, ...))$C_text
    rows <- head(grep("[", unlist(lapply(texts, `[[`, 2)), fixed = TRUE, value = TRUE), length(subset))
    list(numbers = as.numeric(unlist(regmatches(rows, gregexpr("[0-9.]+", rows)))))
  }
  c(written(x, subset = as.integer(subset)), list(evidence = list(`mada-forest-text` = instead(written(x[subset])))))
}

line <- function(data, which, ...) {
  args <- list(...)
  values <- drawn({
    plot(0:1)
    call_r(getExportedValue("mada", which), renamed(data, args), args)
  })$value
  values <- setNames(lapply(values, unname), sub(".", "_", names(values), fixed = TRUE))
  if (which == "mslSROC" || is.numeric(args$lambda_)) return(values)
  weight <- function(...) prop.table(dlogis(c(coef(mada::reitsma(...)))))[2]
  if (!is.null(args$subset)) data <- data[args$subset, ]
  options <- list(correction = args$correction %||% 0.5, correction.control = args$correction_control %||% "all")
  lambda <- do.call(weight, c(list(data, control = TIGHT), options))
  right <- drawn(call_r(mada::rsSROC, data, args[setdiff(names(args), c("subset", "add", "TP"))], lambda = lambda))
  faulty <- do.call(weight, c(list(round(corrected(data, args))), options))
  evidence <- list(instead(lapply(right$value, unname), faulty, values$lambda))
  c(values, list(evidence = setNames(evidence, "mada-rs-lambda")))
}
