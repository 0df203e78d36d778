# Runs a user's script, and records each call to a package of meta-analysis with its result.
# uses: script_files, script_lines, script_arguments, script_results, script_evidence, script_values, script_run
#
# The recorder is an environment at the front of the search path, whose functions stand in for the
# packages'. The script itself is evaluated unchanged, in the global environment.

state <- new.env()
RECORDER <- "pydta recorder"
GENERICS <- c("summary", "print", "plot", "lines", "coef", "coefficients", "vcov", "confint", "anova", "logLik", "AIC", "BIC",
              "deviance", "predict", "fitted", "residuals", "resid", "nobs", "weights", "update", "drop1", "profile")
SKIPPED <- c("install.packages", "update.packages", "remove.packages", "install_github", "install_version", "View", "view",
             "browseURL", "help", "?", "vignette", "x11", "X11", "windows", "quartz")
# These are skipped too, but what follows may depend on them.
OMITTED <- c("edit", "fix", "system", "system2", "shell", "readline", "menu")
DRAWINGS <- c("gg", "ggplot", "grob", "gList", "trellis", "recordedplot", "gforge_forestplot")
INSTALLERS <- c("remotes", "devtools", "BiocManager", "pak", "renv")
# By function, the argument that sets the number of random draws, and its default.
SAMPLED <- list(SummaryPts = c(n.iter = 1e6), predv_r = c(n_iter = 1e5), predv_d = c(n_iter = 1e5),
                mcsroc = c(replications = 1e4), AUC_boot = c(B = 2000))
RUNS <- 40
DRAWS_A_RUN <- 2000
REFITS_A_RUN <- 25

message_of <- function(condition) trimws(gsub("\\s+", " ", conditionMessage(condition)))

note <- function(text, among = "notes") {
  state[[among]] <- union(state[[among]], sprintf("Line %d: %s.", state$sourced_at %||% state$place[1], text))
  invisible()
}

omit <- function(text) note(text, "omitted")

skipped <- function(name) {
  force(name)
  function(...) (if (name %in% OMITTED) omit else note)(paste0(name, "() was skipped"))
}

maker_of <- function(value) {
  if (!is.object(value) || is.data.frame(value)) return(NULL)
  last <- function(calls) Find(function(made) identical(made$value, value), calls, right = TRUE)
  made <- last(state$calls)
  # print() and some plots hand back what they were given.
  if (isTRUE(made$name %in% state$displays)) last(Filter(function(each) !each$name %in% state$displays, state$calls)) %||% made else made
}

unrecorded <- function(value) {
  paused <- state$paused
  on.exit(state$paused <- paused)
  state$paused <- TRUE
  value
}

with_same_seed <- function(value) {
  seed <- get0(".Random.seed", globalenv())
  on.exit(if (!is.null(seed)) assign(".Random.seed", seed, globalenv()))
  value
}

# The recorder's own work, which the script must not notice. NULL if it fails.
aside <- function(value) {
  tryCatch(with_same_seed(unrecorded(suppressMessages(suppressWarnings(value)))), error = function(error) NULL)
}

# The function that holds the formal arguments: a generic's method for `first`, or `f` itself.
method_for <- function(f, name, first) {
  if (!"UseMethod" %in% all.names(body(f))) return(f)
  methods <- lapply(c(.class2(first), "default"), function(class) utils::getS3method(name, class, TRUE, environment(f)))
  method <- Find(is.function, methods) %||% f
  # A method that its package exports is found as its stand-in.
  get0("real", environment(method) %||% emptyenv(), "function", inherits = FALSE, ifnotfound = method)
}

# Each argument's value. The call keeps its expressions, which R uses for labels and in update(); but
# one that made a recorded call or drew random numbers is bound in `frame`, and is not evaluated again.
evaluated <- function(call, f, package, env, frame, known) {
  values <- stats::setNames(vector("list", length(call) - 1), names(call)[-1] %||% character(length(call) - 1))
  nodes <- values
  data <- NULL
  effects <- function() list(length(state$calls), get0(".Random.seed", globalenv()))
  for (i in order(names(values) != "data")) {
    expression <- call[[i + 1]]
    name <- names(values)[i]
    # meta, metafor and lme4 look in `data` for the arguments that have no default.
    in_data <- package != "mada" && name %in% names(formals(f)) && text_of(formals(f)[[name]]) %in% c("", "NULL")
    before <- effects()
    reused <- length(known) && identical(expression, known$expression)
    value <- if (reused) list(known$value) else tryCatch(
      list(suppressWarnings(eval(expression, if (in_data) data, env))), error = function(error) NULL)
    if (length(value) && !is.name(expression) && (reused || !identical(effects(), before))) {
      assign(text_of(expression), value[[1]], frame)
      call[[i + 1]] <- as.name(text_of(expression))
    }
    values[i] <- value %||% list(NULL)
    nodes[[i]] <- if (is.null(value)) list(kind = "unevaluated", text = text_of(expression))
      else if (in_data && name == "formula" && is_on_columns(expression, data)) list(kind = "text", text = paste("~", text_of(expression)))
      else if (in_data && is_on_columns(expression, data)) list(kind = "text", text = if (is.name(expression)) as.character(expression) else text_of(expression))
      else describe(value[[1]], if (!in_data || !any(all.vars(expression) %in% names(data))) expression, env, if (nzchar(name)) name else "values")
    if (name == "data" && is.list(values[[i]])) data <- values[[i]]
    if (is.null(data) && inherits(values[[i]], "meta")) data <- values[[i]]$data
  }
  formula <- Find(function(value) inherits(value, "formula"), values)
  if (is.null(data) && length(formula) == 3 && "data" %in% names(formals(f)) && package != "mada") {
    columns <- aside(as.data.frame(mget(all.vars(formula), environment(formula), inherits = TRUE)))
    if (!is.null(columns)) nodes$data <- describe(columns, NULL, env)
  }
  list(call = call, values = values, nodes = nodes)
}

# The call's expressions, with those that were passed on through `...` put back.
matched <- function(f, call, env) tryCatch(match.call(f, call, envir = env), error = function(error) call)

without_gaps <- function(call) call[!vapply(as.list(call), identical, NA, quote(expr = ))]

# The name that R matches to each argument, in the order that the script gives them.
matched_names <- function(f, call, env) {
  call <- matched(function(...) NULL, call, env)
  for (i in seq_along(call)[-1]) call[[i]] <- i - 1
  found <- as.list(matched(f, call, env))[-1]
  as.list((names(found) %||% character(length(found)))[order(as.numeric(found))])
}

begun <- function(package, name, call) {
  place <- attr(call, "srcref")
  if (!identical(attr(place, "srcfile"), attr(state$place, "srcfile"))) place <- state$place
  if (length(state$calls) >= state$most_calls) stop(errorCondition("too many calls", class = "pydta_stop"))
  source <- paste(as.character(place), collapse = "\n")
  list(package = package, name = name, line = state$sourced_at %||% place[1], statement = state$statement, source = source,
       assigned = assigned_name(source, name))
}

finished <- function(made, outcome) {
  if (inherits(outcome, "error")) made$error <- message_of(outcome)
  made$number <- length(state$calls) + 1
  state$calls[[made$number]] <- made
  if (!is.null(made$error)) stop(outcome)
  aside(watch_reads(outcome$value))
  if (outcome$visible) outcome$value else invisible(outcome$value)
}

# A call to a package that pydta does not know. Its arguments are left to it.
record_unknown <- function(package, name, real, call, env) {
  made <- begun(package, name, call)
  outcome <- tryCatch(withVisible(passed_on(real, call, env)), error = identity)
  if (!inherits(outcome, "error")) made["value"] <- list(outcome$value)
  finished(c(made, list(limits = "closed_form", refit_limits = "closed_form")), outcome)
}

record <- function(package, name, real, call, env, known = NULL) {
  made <- begun(package, name, call)
  attr(call, "srcref") <- NULL
  frame <- new.env(parent = env)
  written <- matched(function(...) NULL, call, env)
  call <- matched(real, call, env)
  if (is.null(known) && length(call) > 1 && "UseMethod" %in% all.names(body(real))) {
    known <- tryCatch(list(expression = call[[2]], value = eval(call[[2]], env)), error = function(error) NULL)
  }
  method <- method_for(real, name, known$value)
  made$written <- as.list(names(written)[-1] %||% character(length(written) - 1))
  made$matched <- aside(matched_names(method, written, env))
  full <- without_gaps(matched(method, call, env))
  found <- evaluated(full, method, package, env, frame, known)
  call <- found$call
  # The generic may know its first argument by another name than the method does.
  if (!identical(method, real) && length(call) > 1 && !is.null(names(call))) names(call)[2] <- ""
  # By name, so that update() repeats the call that the result keeps through the recorder.
  operator <- if (nzchar(package) && name %in% getNamespaceExports(package)) "::" else ":::"
  call[[1]] <- if (nzchar(package)) as.call(lapply(c(operator, package, name), as.name)) else real
  made$arguments <- found$values
  made$nodes <- found$nodes
  made$formals <- names(formals(method))
  made$aliases <- aliases_of(real, package)
  outcome <- tryCatch(unrecorded(withVisible(eval(call, frame))), error = identity)
  finished(if (inherits(outcome, "error")) made else with_references(made, outcome$value, call, frame), outcome)
}

aliases_of <- function(real, package) {
  if (nzchar(package)) Filter(function(name) identical(getExportedValue(package, name), real), getNamespaceExports(package))
}

assigned_name <- function(source, name) {
  statement <- tryCatch(str2lang(source), error = function(error) NULL)
  while (head_of(statement) == "(") statement <- statement[[2]]
  if (!head_of(statement) %in% c("<-", "=", "<<-") || !is.name(statement[[2]])) return(NULL)
  right <- statement[[3]]
  while (head_of(right) %in% c("(", "%>%")) right <- right[[length(right)]]
  if (head_of(right) == name) as.character(statement[[2]])
}

# Adds the result, the same from a strict refit, and repeated runs if it rests on random draws.
with_references <- function(made, value, call, frame) {
  made["value"] <- list(value)
  if (made$name %in% state$displays) return(made)
  sources <- lapply(made$arguments, maker_of)
  source <- Find(Negate(is.null), sources)
  again <- function(of, changes = list()) {
    frame <- new.env(parent = frame)
    for (i in which(lengths(sources) > 0)) if (is.name(call[[i + 1]])) {
      assign(as.character(call[[i + 1]]), of(sources[[i]]) %||% sources[[i]]$value, frame)
    }
    for (name in names(changes)) call[[name]] <- changes[[name]]
    eval(call, frame)
  }
  precision <- aside(precision_of(value, made$name)) %||% list(limits = source$limits, refit_limits = source$refit_limits)
  made$limits <- precision$limits %||% "closed_form"
  made$refit_limits <- precision$refit_limits %||% made$limits
  made$scales <- aside(errors_of(value)) %||% source$scales
  draws <- SAMPLED[[made$name]]
  if (!is.null(draws)) {
    asked <- made$arguments[[names(draws)]] %||% draws[[1]]
    draws[] <- min(asked, if (made$name == "AUC_boot") REFITS_A_RUN else DRAWS_A_RUN)
    made$runs <- aside(lapply(seq_len(RUNS), function(run) again(function(source) NULL, as.list(draws))))
    made$share <- draws[[1]] / asked
  } else if (!is.null(source$runs)) {
    made$runs <- aside(lapply(seq_len(RUNS), function(run) again(function(source) source$runs[[run]])))
    made$share <- source$share
  } else {
    settings <- if (any(c("control", "...") %in% made$formals)) precision$strict
    start <- state$starts[[as.character(length(state$calls) + 1)]]
    if (!is.null(start)) settings <- started_at(settings, start)
    made$restarted <- !is.null(start) || any(unlist(lapply(sources, function(source) source$restarted)))
    inherited <- unlist(lapply(sources, function(source) names(source$refits)))
    made$refits <- list()
    for (name in union(if (length(settings)) "strict", inherited)) {
      made$refits[[name]] <- aside(again(function(source) source$refits[[name]] %||% source$refits$strict, settings))
    }
    repairs <- aside(repairs_of(made, function(changes) again(function(source) NULL, changes)))
    made$refits <- c(made$refits, Filter(Negate(is.null), repairs))
  }
  made$evidence <- aside(evidence_for(made, source))
  made
}

passed_on <- function(real, call, env) {
  call[[1]] <- real
  eval(call, env)
}

package_of <- function(env) if (isNamespace(topenv(env))) unname(getNamespaceName(topenv(env))) else ""

# Everything is watched but what is known to compute no statistics.
is_watched <- function(name, real) {
  owner <- if (is.function(real) && !is.primitive(real)) package_of(environment(real)) else "base"
  if (owner == "stats") grepl(state$statistics, name) else !owner %in% state$plain && !name %in% state$plain_functions
}

# A package may reach a stand-in along the search path, as abline() does coef(). Its calls are not the script's.
is_inner <- function(env) state$paused || !package_of(env) %in% c("", "stats", setdiff(state$plain, "graphics"))

stand_in <- function(package, name, real) {
  force(package); force(name); force(real)
  function(...) {
    call <- sys.call()
    env <- parent.frame()
    if (is_inner(env)) passed_on(real, call, env)
    else (if (package %in% state$watched) record else record_unknown)(package, name, real, call, env)
  }
}

is_watched_class <- function(value) {
  is.object(value) && !is.data.frame(value) && (!is.null(maker_of(value)) || inherits(value, state$classes))
}

generic_stand_in <- function(name) {
  force(name)
  function(...) {
    real <- get(name, parent.env(as.environment(RECORDER)), mode = "function")
    call <- sys.call()
    env <- parent.frame()
    if (!...length() || is_inner(env)) return(passed_on(real, call, env))
    first <- substitute(list(...))[[2]]
    if (name == "print") tell_value(..1)
    if (is_watched_class(..1)) {
      # update() makes its call anew, and that call is the one to record.
      if (name == "update" && !inherits(..1, "meta")) return(passed_on(real, call, env))
      known <- list(expression = matched(function(...) NULL, call, env)[[2]], value = ..1)
      return(record("", name, real, call, env, known))
    }
    if (is.call(first) && head_of(first) != "~") real(...) else passed_on(real, call, env)
  }
}

from_package <- function(get_value) function(pkg, name) {
  package <- as.character(substitute(pkg))
  name <- as.character(substitute(name))
  if (package %in% INSTALLERS && grepl("install|restore|update|^pak$", name)) return(skipped(name))
  if (package %in% c("base", "utils", "stats", "graphics", "grDevices", "pacman", "knitr") && name %in% names(state$fixed)) return(state$fixed[[name]])
  value <- get_value(package, name)
  if (!state$paused && is_watched(name, value)) stand_in(package, name, value) else value
}

# A function that changes the search path runs without the recorder on it.
without_recorder <- function(real) function(...) {
  withdraw()
  on.exit(put_in_front())
  passed_on(real, sys.call(), parent.frame())
}

# A script that goes round a package which is missing here has not run as it does for its author.
noting_absence <- function(loader) {
  force(loader)
  function(...) {
    call <- sys.call()
    env <- parent.frame()
    caller <- if (sys.parent()) sys.function(sys.parent())
    found <- withVisible(passed_on(loader, call, env))
    words <- c(all.names(state$expression), if (is.function(caller) && identical(environment(caller), globalenv())) all.names(body(caller)))
    if (!found$value && !is_inner(env) && "if" %in% words && !any(grepl("^install", words))) {
      package <- aside(eval(call[[2]], env))
      package <- if (is.character(package)) package[1] else text_of(call[[2]])
      if (!package %in% state$plain) omit(sprintf("The package %s is not installed, so what depends on it was not run", package))
    }
    if (found$visible) found$value else invisible(found$value)
  }
}

withdraw <- function() if (RECORDER %in% search()) detach(RECORDER, character.only = TRUE)

put_in_front <- function() {
  withdraw()
  functions <- list()
  for (package in setdiff(.packages(), state$plain)) {
    for (name in setdiff(ls(paste0("package:", package)), names(functions))) {
      real <- get(name, paste0("package:", package))
      unmasked <- identical(get(name, parent.env(globalenv())), real)
      if (unmasked && is_watched(name, real)) functions[[name]] <- stand_in(package, name, real)
    }
  }
  attach(utils::modifyList(functions, state$fixed), name = RECORDER, warn.conflicts = FALSE)
  state$search <- search()
}

fixed_stand_ins <- function() {
  loaders <- lapply(mget(c("library", "require", "attach", "detach"), baseenv()), without_recorder)
  loaders$require <- noting_absence(loaders$require)
  loaders$requireNamespace <- noting_absence(function(...) passed_on(requireNamespace, sys.call(), parent.frame()))
  stop_script <- function(save = "no", status = 0, ...) {
    if (status != 0) omit(sprintf("The script quit with status %s", status))
    stop(errorCondition("quit", class = "pydta_stop"))
  }
  load_all <- function(..., char = as.character(substitute(list(...)))[-1]) {
    for (package in char) loaders$require(package, character.only = TRUE)
  }
  c(lapply(stats::setNames(nm = GENERICS), generic_stand_in), lapply(stats::setNames(nm = c(SKIPPED, OMITTED)), skipped), loaders,
    printers(), file_stand_ins(), list(setwd = change_folder, q = stop_script, quit = stop_script, p_load = load_all,
         `::` = from_package(getExportedValue), `:::` = from_package(function(package, name) get(name, asNamespace(package)))))
}

call_record <- function(made) {
  shown <- made$name %in% state$displays
  leaves <- if (!shown) aside(leaves_of(view_by_name(made$value, made$name)))
  if (!is.null(made$runs)) {
    runs <- lapply(made$runs, function(run) leaves_of(view_by_name(run, made$name)))
    for (i in seq_along(leaves)) {
      # Of the difference between two runs of the script's own length.
      leaves[[i]]$mcse <- aside(sqrt(2 * made$share) * apply(rbind(sapply(runs, function(run) run[[i]]$values)), 1, stats::sd))
      # The estimate that a bootstrap surrounds rests on no draws.
      if (made$name == "AUC_boot" && isTRUE(all(leaves[[i]]$mcse < 1e-12))) leaves[[i]]$mcse <- NULL
    }
  }
  refits <- lapply(names(made$refits), function(name) {
    list(known = if (name == "strict") "" else name, leaves = as.list(aside(leaves_of(made$refits[[name]]))))
  })
  c(made[intersect(names(made), c("package", "name", "line", "statement", "source", "assigned", "error", "limits", "refit_limits",
                                    "written", "matched", "restarted"))],
    list(names = as.list(names(made$nodes)), arguments = as.list(unname(made$nodes)), classes = as.list(class(made$value)),
         scales = as.list(made$scales), draws = inherits(made$value, DRAWINGS),
         aliases = as.list(made$aliases), leader = c(made$formals, "")[1], formals = as.list(made$formals),
         reads = as.list(made$reads), leaves = as.list(leaves),
         alternatives = as.list(c(refits, made$evidence))))
}

# `settings` joins the state. A notebook has `chunks`, and its `lines` are its header.
record_script <- function(lines, chunks, scratch, folder, seconds, settings) {
  # The script may clear the global environment, or define functions there under the names of R's own.
  harness <- as.list(globalenv(), all.names = TRUE)
  home <- environment(record_script)
  parent.env(home) <- baseenv()
  on.exit({
    rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
    list2env(harness, globalenv())
    withdraw()
  })
  list2env(c(settings, list(paused = FALSE, calls = list(), frames = list(), oracles = list(), fixed = fixed_stand_ins(),
                            statements = list(), unparsed = list(), comments = list(), stopped = "", variables = harness,
                            deadline = proc.time()[["elapsed"]] + seconds,
                            classes = c("meta", "rma", "merMod", "reitsma", "madad", "madauni", "phm", "diagmeta"))), state)
  # A loop that R has compiled no longer says which of its lines makes a call.
  compiler::enableJIT(0)
  for (hook in c("before.plot.new", "before.grid.newpage")) setHook(hook, function() state$draws <- TRUE)
  guard_files(scratch, folder)
  put_in_front()
  if (is.null(chunks)) run_lines(lines) else run_notebook(lines, chunks)
  state$paused <- TRUE
  while (sink.number()) sink()
  grDevices::graphics.off()
  used <- intersect(state$watched, loadedNamespaces())
  list(statements = state$statements, unparsed = state$unparsed, calls = lapply(state$calls, call_record), stopped = state$stopped,
       frames = lapply(state$frames, frame_record), notes = as.list(state$notes), omitted = as.list(state$omitted),
       folders = as.list(unmirrored(state$folders)),
       versions = lapply(stats::setNames(nm = used), function(name) utils::packageDescription(name)$Version))
}
