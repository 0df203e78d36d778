# Runs the statements of a script, or the chunks of a notebook, and keeps what each one did.

# These put other code in a chunk's place.
BORROWING <- c("child", "ref.label", "code", "file")
# These reach a package's functions behind the recorder's back.
BYPASSES <- c("asNamespace", "getNamespace", "getFromNamespace", "getExportedValue", "getAnywhere")

run_statement <- function(expression, seconds) {
  on.exit(setTimeLimit())
  setTimeLimit(elapsed = seconds)
  suppressMessages(suppressWarnings({
    outcome <- withVisible(eval(expression, globalenv()))
    state$visible <- outcome$visible && !is.null(outcome$value)
    if (state$visible) {
      tell_value(outcome$value)
      # A table for a web page would open a browser.
      if (!inherits(outcome$value, c("knitr_kable", "htmlwidget", "flextable", "gt_tbl", "shiny.tag")))
        unrecorded(if (isS4(outcome$value)) methods::show(outcome$value) else print(outcome$value))
    }
  }))
}

# The lines of the file that a statement sources, if it does only that.
sourced_lines <- function(expression) {
  if (head_of(expression) == "source" && length(expression) > 1 && is.character(expression[[2]])) {
    aside(readLines(expression[[2]], warn = FALSE, encoding = "UTF-8"))
  }
}

# FALSE if a statement failed. `within` is the line and the name by which a file was sourced.
run_lines <- function(lines, within = NULL, chosen = TRUE) {
  script <- statements_of(lines)
  learn_names(script$code)
  places <- attr(script$code, "srcref")
  comments <- comments_of(script$code)
  for (broken in script$broken) state$unparsed <- c(state$unparsed, list(utils::modifyList(broken, as.list(within))))
  sound <- !length(script$broken)
  for (i in seq_along(script$code)[chosen]) {
    if (nzchar(state$stopped) || !sound && !is.null(within)) break
    place <- places[[i]]
    own <- vapply(comments, function(comment) comment$line <= place[3] || i == length(places), NA)
    state$comments <- c(state$comments, comments[own])
    comments <- comments[!own]
    inner <- if (length(within$depth) < 10) sourced_lines(script$code[[i]])
    sound <- sound & if (is.null(inner)) run_one(script$code[[i]], place, within) else {
      state$comments <- lapply(state$comments, utils::modifyList, list(line = 0))
      run_lines(inner, list(line = within$line %||% place[1], file = script$code[[i]][[2]], depth = c(within$depth, 1)))
    }
  }
  sound
}

run_one <- function(expression, place, within) {
  list2env(list(place = place, sourced_at = within$line, statement = length(state$statements) + 1, printed = list(), draws = FALSE,
                read = character(), visible = FALSE, expression = expression, not_found = character()), state)
  if (!identical(search(), state$search)) put_in_front()
  tables <- aside(package_tables(expression))
  left <- function() state$deadline - proc.time()[["elapsed"]]
  outcome <- tryCatch(run_statement(expression, max(left(), 0.001)), error = identity)
  if (inherits(outcome, "pydta_stop")) state$stopped <- conditionMessage(outcome)
  if (left() <= 0) state$stopped <- "time"
  failed <- inherits(outcome, "error") && state$stopped != "quit"
  for (name in intersect(BYPASSES, all.names(expression))) omit(sprintf("What %s() reaches was not watched", name))
  if (!failed && any(c("try", "tryCatch", "possibly", "safely") %in% state$names)) {
    for (name in state$not_found) omit(sprintf("The script went on without the file %s, which is not there", name))
  }
  state$statements[[state$statement]] <- list(
    line = within$line %||% place[1], file = within$file %||% "", lines = list(place[1], place[3]),
    source = paste(as.character(place), collapse = "\n"), error = if (failed) message_of(outcome) else "",
    tree = aside(tree_of(expression)) %||% list(kind = "other"), comments = state$comments, tables = snapshots(tables),
    variables = snapshots(changed_variables()), printed = state$printed, draws = state$draws, visible = state$visible,
    read = as.list(unmirrored(state$read)), saved = saved_files())
  state$comments <- list()
  !failed
}

from_yaml <- function(lines) as.list(if (length(lines)) yaml::yaml.load(paste(lines, collapse = "\n"), handlers = list(expr = str2lang)))

# A chunk's options, from its heading and from its lines that begin with #|.
chunk_options <- function(chunk) {
  # The label need not be an R name.
  listed <- function(text) eval(str2lang(sprintf("alist(%s)", sub("^[ ,]*([^=,]*(,|$))?", "", text))))
  inner <- unlist(chunk$options)
  is_yaml <- length(inner) && grepl("^[^ :]+:", inner[1])
  options <- c(if (is_yaml) from_yaml(inner) else listed(paste(inner, collapse = " ")), listed(chunk$heading))
  stats::setNames(options, chartr("-", ".", names(options) %||% character(length(options))))
}

run_chunk <- function(chunk) {
  state$place <- state$sourced_at <- chunk$line
  options <- if (!chunk$inline) chunk_options(chunk)
  chosen <- if (chunk$inline) TRUE else eval(options[["eval"]] %||% knitr::opts_chunk$get("eval"), globalenv())
  lines <- c(character(chunk$line - 1), unlist(chunk$lines), "")
  state$comments <- c(state$comments, lapply(chunk$prose, function(text) list(line = 0, text = paste("#", text))))
  if (length(setdiff(all.vars(options[["eval"]]), c("params", "T", "F")))) {
    run_lines(c(character(chunk$line - 1), sprintf('if (%s) invisible("the chunk runs") else invisible()', text_of(options[["eval"]]))))
    state$statements[[state$statement]]$chooses <- TRUE
  }
  if (isFALSE(chosen)) return()
  if (any(BORROWING %in% names(options)) || any(grepl("^\\s*<<.+>>\\s*$", lines))) omit("A chunk that takes its code from elsewhere was not run")
  else if (chunk$engine == "r") run_lines(lines, chosen = chosen)
  else omit(sprintf("A chunk of %s was not run", chunk$engine))
}

run_notebook <- function(header, chunks) {
  failing <- function(line, value) tryCatch(value, error = function(error) {
    state$unparsed <- c(state$unparsed, list(list(line = line, source = "", error = message_of(error))))
  })
  failing(1, {
    params <- knitr::knit_params_yaml(paste(c(header, ""), collapse = "\n"))
    if (length(params)) run_lines(paste("params <-", text_of(lapply(params, function(param) param$value))))
    settings <- from_yaml(header)
    knitr::opts_chunk$set(eval = settings$execute$eval %||% settings$knitr$opts_chunk$eval %||% TRUE)
  })
  for (chunk in chunks) if (!nzchar(state$stopped)) failing(chunk$line, run_chunk(chunk))
}
