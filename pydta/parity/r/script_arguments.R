# Describes the arguments of a recorded call, as values that Python can rebuild.

ARITHMETIC <- c("+", "-", "*", "/", "(")
LONGEST_LITERAL <- 20

text_of <- function(expression) paste(trimws(deparse(expression, 500L)), collapse = " ")

head_of <- function(expression) if (is.call(expression)) sub("^.*::", "", text_of(expression[[1]])) else ""

column_of <- function(x) {
  type <- if (is.factor(x)) "factor" else if (is.logical(x)) "logical" else if (is.numeric(x)) "number" else "text"
  values <- if (type %in% c("logical", "number")) as.double(unclass(x)) else iconv(enc2utf8(as.character(x)), "UTF-8", "UTF-8", "byte")
  list(type = type, values = as.vector(values), missing = as.list(unname(which(is.na(x)))), levels = as.list(levels(x)),
       ordered = is.ordered(x))
}

# The number of this table among those that the twin reads.
frame_number <- function(frame, name) {
  frame <- Filter(function(x) is.atomic(x) && NCOL(x) == 1, as.list(frame))
  known <- Position(function(each) identical(each$frame, frame), state$frames)
  if (!is.na(known)) return(known)
  state$frames <- c(state$frames, list(list(frame = frame, name = name)))
  length(state$frames)
}

frame_record <- function(entry) {
  coded <- Filter(Negate(is.null), lapply(entry$frame, attr, "contrasts"))
  list(name = entry$name, names = as.list(names(entry$frame)), columns = unname(lapply(entry$frame, column_of)),
       contrasts = lapply(coded, function(coding) if (is.character(coding)) coding else "a matrix"))
}

# `d$TP + d$FN` as a tree, or NULL if the expression holds anything but columns and numbers.
arithmetic_of <- function(expression, env) {
  if (is.numeric(expression) && length(expression) == 1) return(describe(expression, expression, env))
  if (head_of(expression) == "$" && is.name(expression[[2]])) {
    frame <- get0(as.character(expression[[2]]), env)
    column <- as.character(expression[[3]])
    if (!is.data.frame(frame) || sum(names(frame) == column) != 1 || !is.atomic(frame[[column]])) return(NULL)
    return(list(kind = "column", frame = frame_number(frame, as.character(expression[[2]])), name = column))
  }
  if (!head_of(expression) %in% ARITHMETIC) return(NULL)
  operands <- lapply(as.list(expression)[-1], arithmetic_of, env)
  if (all(lengths(operands))) list(kind = "arithmetic", operator = head_of(expression), operands = operands)
}

# The body of a function such as function(sens, fpr) sens - fpr, or NULL if it is more than a formula.
formula_of <- function(expression, variables) {
  if (is.numeric(expression)) return(describe(expression, expression, emptyenv()))
  if (is.name(expression)) return(if (as.character(expression) %in% variables) list(kind = "variable", name = as.character(expression)))
  operator <- head_of(expression)
  if (operator %in% c("{", "return") && length(expression) == 2) return(formula_of(expression[[2]], variables))
  if (!operator %in% c(ARITHMETIC, "^") && !(operator %in% c("log", "exp", "sqrt") && length(expression) == 2)) return(NULL)
  operands <- unname(lapply(as.list(expression)[-1], formula_of, variables))
  if (all(lengths(operands))) list(kind = "arithmetic", operator = operator, operands = operands)
}

is_on_columns <- function(expression, data) {
  length(all.vars(expression)) && all(all.vars(expression) %in% names(data)) &&
    all(all.names(expression) %in% c(names(data), ARITHMETIC))
}

describe <- function(value, expression, env, name = "values") {
  if (name == "family" && is.function(value)) value <- value()
  if (is.name(expression)) name <- as.character(expression)
  if (is.null(value)) return(list(kind = "null"))
  if (is.data.frame(value)) return(list(kind = "frame", frame = frame_number(value, name)))
  if (!is.null(made <- maker_of(value))) return(list(kind = "result", call = made$number))
  if (inherits(value, "formula") || is.language(value)) return(list(kind = "text", text = text_of(value)))
  if (inherits(value, "family")) {
    return(list(kind = "text", text = if (value$link == "logit") value$family else sprintf("%s(%s)", value$family, value$link)))
  }
  if (is.function(value) && grepl("^(metafor::)?transf[.]|^(exp|plogis)$", text_of(expression))) {
    return(list(kind = "transform", name = sub(".*::", "", text_of(expression))))
  }
  if (is.function(value) && !is.null(tree <- formula_of(body(value), names(formals(value))))) {
    return(list(kind = "function", names = as.list(names(formals(value))), body = tree))
  }
  if (inherits(value, "unit")) return(list(kind = "text", text = paste(format(value), collapse = " ")))
  if (inherits(value, "Matrix")) value <- as.matrix(value)
  if (is.matrix(value) && all(c("TP", "FN") %in% colnames(value))) return(describe(as.data.frame(value), NULL, env, name))
  if (is.atomic(value)) return(describe_vector(value, expression, env, name))
  if (is.list(value) && !is.object(value)) {
    return(list(kind = "list", names = as.list(names(value)), items = unname(lapply(value, describe, NULL, env))))
  }
  list(kind = "foreign", class = class(value)[1])
}

describe_vector <- function(value, expression, env, name) {
  if (length(value) > 1 && !is.null(tree <- arithmetic_of(expression, env))) return(tree)
  if (!is.matrix(value) && (length(value) > LONGEST_LITERAL || is.factor(value))) {
    frame <- frame_number(stats::setNames(list(unname(value)), name), name)
    return(list(kind = "column", frame = frame, name = name))
  }
  list(kind = "vector", column = column_of(if (is.matrix(value)) c(t(value)) else value),
       width = if (is.matrix(value)) ncol(value) else 0)
}
