# A script's syntax trees, and the values that its statements leave, as plain lists.

MOST_CELLS <- 200000

is_gap <- function(parts) vapply(parts, identical, NA, quote(expr = ))

trees_of <- function(parts) {
  gaps <- is_gap(parts)
  lapply(seq_along(parts), function(i) if (gaps[i]) list(kind = "gap") else tree_of(parts[[i]]))
}

tree_of <- function(x) {
  if (is.null(x)) return(list(kind = "null"))
  if (is.name(x)) return(list(kind = "name", value = as.character(x)))
  if (is.atomic(x) && is.na(x)) return(list(kind = "missing"))
  if (is.character(x)) return(list(kind = "text", value = x))
  if (is.logical(x) || is.numeric(x)) return(list(kind = if (is.logical(x)) "logical" else "number", value = x))
  if (!is.call(x)) return(list(kind = "other"))
  if (identical(x[[1]], quote(`function`))) {
    return(list(kind = "function", names = as.list(names(x[[2]])), arguments = trees_of(as.list(x[[2]])), body = tree_of(x[[3]])))
  }
  places <- if (identical(x[[1]], quote(`{`))) attr(x, "srcref")[-1]
  list(kind = "call", body = tree_of(x[[1]]), arguments = trees_of(as.list(x)[-1]),
       names = as.list(names(x)[-1] %||% character(length(x) - 1)), value = if (identical(x[[1]], quote(`~`))) text_of(x) else "",
       lines = lapply(places, function(place) list(place[1], place[3])))
}

comments_of <- function(code) {
  tokens <- utils::getParseData(code)
  lapply(which(tokens$token == "COMMENT"), function(i) list(line = tokens$line1[i], text = tokens$text[i]))
}

# Text as it would be outside the scratch folder.
unmirrored <- function(x) if (is.character(x)) gsub(state$scratch, "", x, fixed = TRUE, useBytes = TRUE) else x

snapshot <- function(x, depth = 0) {
  if (is.null(x)) return(list(kind = "null"))
  if (!is.null(made <- maker_of(x))) return(list(kind = "result", call = made$number))
  if (inherits(x, "Matrix")) x <- as.matrix(x)
  if (inherits(x, "formula")) x <- text_of(x)
  if (is.data.frame(x) && prod(dim(x)) <= MOST_CELLS && all(vapply(x, function(v) is.atomic(v) && NCOL(v) == 1, NA))) {
    return(list(kind = "frame", names = as.list(names(x)), columns = unname(lapply(lapply(x, unmirrored), column_of)),
                rows = as.list(if (.row_names_info(x) > 0) rownames(x))))
  }
  if (is.atomic(x) && length(x) <= MOST_CELLS && length(dim(x)) <= 2) {
    wide <- is.matrix(x)
    return(list(kind = "vector", column = column_of(unmirrored(if (wide) as.vector(t(x)) else x)), width = if (wide) ncol(x) else 0,
                rows = as.list(if (wide) rownames(x) else names(x)), names = as.list(if (wide) colnames(x))))
  }
  if (is.list(x) && (!is.object(x) || inherits(x, "by")) && depth < 5 && length(x) <= 2000) {
    return(list(kind = "list", names = as.list(names(x)), items = unname(lapply(x, snapshot, depth + 1))))
  }
  list(kind = "foreign", class = if (inherits(x, DRAWINGS)) "drawing" else class(x)[1])
}

snapshots <- function(values) lapply(values, function(x) aside(snapshot(x)) %||% list(kind = "foreign", class = class(x)[1]))

# The variables that differ from when this was last called.
changed_variables <- function() {
  now <- as.list(globalenv(), all.names = TRUE)
  now$.Random.seed <- NULL
  same <- vapply(names(now), function(name) name %in% names(state$variables) && identical(now[[name]], state$variables[[name]]), NA)
  state$variables <- now
  now[!same]
}

# The tables that a statement takes from a package without calling data().
package_tables <- function(expression) {
  names <- setdiff(all.vars(expression), names(state$variables))
  Filter(is.data.frame, lapply(stats::setNames(nm = names), get0, globalenv()))
}

tell <- function(...) if (!state$paused && length(state$printed) < 5000) state$printed <- c(state$printed, list(list(...)))

tell_value <- function(value) {
  if (inherits(value, DRAWINGS)) state$draws <- TRUE
  else if (!is.null(value) && !inherits(value, "knitr_kable")) tell(value = snapshots(list(value))[[1]])
}

# Stand-ins that note what the script prints.
printers <- function() list(
  cat = function(..., file = "", append = FALSE) {
    if (identical(file, "")) {
      text <- rawConnection(raw(), "w")
      on.exit(close(text))
      cat(..., file = text)
      tell(text = unmirrored(rawToChar(rawConnectionValue(text))))
    }
    cat(..., file = file, append = append)
  },
  message = function(..., domain = NULL, appendLF = TRUE) {
    tell(text = unmirrored(.makeMessage(..., appendLF = appendLF)))
    message(..., domain = domain, appendLF = appendLF)
  },
  writeLines = function(text, con = stdout(), ...) {
    if (missing(con)) tell(text = unmirrored(paste0(text, "\n", collapse = "")))
    writeLines(text, con, ...)
  },
  dev.off = function(...) invisible(grDevices::dev.off(...)),
  kable = function(x, ...) {
    tell_value(x)
    knitr::kable(x, ...)
  })

# Notes each component that the script takes from a result, wherever it does so.
watch_reads <- function(value) {
  class <- class(value)[1]
  if (!is.object(value) || !is.list(value) || is.data.frame(value) || inherits(value, DRAWINGS)) return()
  reader <- function(x, name, ...) {
    if (!state$paused && identical(topenv(parent.frame()), globalenv()) && !is.null(made <- maker_of(x))) {
      found <- names(x)[if (is.character(name)) pmatch(name[1], names(x)) else name[1]]
      state$calls[[made$number]]$reads <- union(made$reads, found[!is.na(found)])
    }
    NextMethod()
  }
  for (generic in c("$", "[[")) {
    if (is.null(utils::getS3method(generic, class, TRUE))) registerS3method(generic, class, reader, baseenv())
  }
}
