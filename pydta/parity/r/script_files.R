# Keeps a user's script away from the user's files. The scratch folder mirrors the file system:
# /a/b.csv is written as <scratch>/a/b.csv, and read from there once it has been.

# By package and function, the arguments that name a file to be changed.
WRITERS <- list(
  base = list(unlink = "x", file.remove = "...", file.create = "...", file.rename = c("from", "to"), file.copy = "to",
              file.append = "file1", file.symlink = "to", file.link = "to", dir.create = "path", Sys.chmod = "paths"),
  utils = list(download.file = "destfile", unzip = "exdir", untar = "exdir", zip = "zipfile"),
  grDevices = list(pdf = "file", postscript = "file", png = "filename", jpeg = "filename", tiff = "filename",
                   bmp = "filename", svg = "filename", cairo_pdf = "filename", cairo_ps = "filename"),
  ggplot2 = list(ggsave = c("filename", "path")), data.table = list(fwrite = "file"), vroom = list(vroom_write = "file"),
  writexl = list(write_xlsx = "path"), openxlsx = list(saveWorkbook = "file"), xlsx = list(saveWorkbook = "file"),
  haven = list(write_dta = "path", write_sav = "path"), officer = list(print.rdocx = "target", print.rpptx = "target"))
# These read without one of R's connections.
READERS <- list(readxl = list(read_excel = "path", read_xlsx = "path", read_xls = "path"),
                openxlsx = list(read.xlsx = "xlsxFile"), data.table = list(fread = c("input", "file")),
                vroom = list(vroom = "file"), haven = list(read_dta = "file", read_sav = "file"))
CONNECTIONS <- c("file", "gzfile", "bzfile", "xzfile")
# In any other function that the script names, these are the arguments that are taken for paths.
PATH_ARGUMENTS <- "file|path|dir$|folder|dest|^out|target|^con$|^dsn$|dbname"
READS_ONLY <- "^(read|import|load|path)|_(ls|info|exists|sheets)$"

is_within <- function(path, folder) startsWith(paste0(path, "/"), paste0(folder, "/"))

absolute <- function(path) {
  path <- chartr("\\", "/", path.expand(path))
  if (!grepl("^(/|[A-Za-z]:)", path)) path <- file.path(normalizePath(getwd(), "/"), path)
  kept <- character()
  for (part in strsplit(path, "/", fixed = TRUE)[[1]]) {
    if (part == "..") kept <- kept[seq_len(max(length(kept) - 1, 1))]
    else if (!length(kept) || !part %in% c("", ".")) kept <- c(kept, part)
  }
  paste(kept, collapse = "/")
}

# `mode` is "read", "write", or "change" for a file whose contents must be kept.
mirrored <- function(path, mode) {
  if (is.na(path) || path %in% c("", "stdin", "clipboard", nullfile()) || grepl("://|\n", path)) return(path)
  full <- absolute(path)
  if (is_within(full, state$temporary) || mode == "read" && any(is_within(full, state$software))) return(path)
  found <- if (any(is_within(full, state$folders))) path else mirror_of(path, full, mode)
  note_use(absolute(found), mode)
  found
}

mirror_of <- function(path, full, mode) {
  inside <- is_within(full, state$scratch)
  real <- if (inside) substring(full, nchar(state$scratch) + 1) else full
  copy <- if (inside) full else file.path(state$scratch, sub("^/|:", "", full))
  if (mode == "read") return(if (utils::file_test("-f", copy) || !file.exists(real) && file.exists(copy)) copy else if (inside) real else path)
  state$copying <- TRUE
  on.exit(state$copying <- FALSE)
  dir.create(dirname(copy), showWarnings = FALSE, recursive = TRUE)
  if (mode == "change" && !file.exists(copy) && utils::file_test("-f", real)) file.copy(real, copy)
  copy
}

stamp <- function(path) paste(unlist(file.info(path, extra_cols = FALSE)[c("size", "mtime")]), collapse = " ")

note_use <- function(path, mode) {
  if (dir.exists(path) || any(is_within(unmirrored(path), state$software))) return()
  is_input <- grepl("[.](csv|tsv|txt|xlsx?|rds|rda(ta)?|dta|sav|r)$", path, ignore.case = TRUE)
  if (mode == "read" && is_input && !file.exists(path)) state$not_found <- union(state$not_found, basename(path))
  if (mode != "write" && file.exists(path)) list2env(list(read = union(state$read, path), has_read = TRUE), state)
  if (mode != "read" && !path %in% names(state$stamps)) state$stamps[[path]] <- stamp(path)
}

# The files that were written since this was last called, each with a copy as it now is.
saved_files <- function() {
  state$copying <- TRUE
  on.exit(state$copying <- FALSE)
  paths <- Filter(function(path) utils::file_test("-f", path) && stamp(path) != state$stamps[[path]], as.character(names(state$stamps)))
  lapply(paths, function(path) {
    state$stamps[[path]] <- stamp(path)
    copy <- if (!path %in% state$sunk) tempfile(tmpdir = dirname(state$scratch))
    if (length(copy)) file.copy(path, copy)
    list(path = unmirrored(path), copy = copy %||% "")
  })
}

redirected <- function(paths, mode) {
  if (is.character(paths) && !state$copying) vapply(as.character(paths), mirrored, "", mode, USE.NAMES = FALSE) else paths
}

connection_mode <- function(open) if (grepl("^r[bt]?$", open)) "read" else if (grepl("^w", open)) "write" else "change"

replace_function <- function(package, name, value) {
  attached <- if (paste0("package:", package) %in% search()) as.environment(paste0("package:", package))
  for (home in c(asNamespace(package), attached)) if (exists(name, home, inherits = FALSE)) {
    unlockBinding(name, home)
    assign(name, value, home)
  }
}

guard <- function(package, name, arguments, mode) {
  f <- original <- get0(name, asNamespace(package), inherits = FALSE)
  if (typeof(f) != "closure" || isS4(f) || paste(package, name) %in% state$guarded) return()
  state$guarded <- c(state$guarded, paste(package, name))
  if (identical(arguments, "...")) {
    f <- function(..., showWarnings) original(redirected(c(...), mode))
  } else for (argument in lapply(intersect(arguments, names(formals(f))), as.name)) {
    body(f) <- bquote({
      if (!missing(.(argument))) .(argument) <- .(redirected)(.(argument), .(mode))
      .(body(f))
    })
  }
  if (!identical(f, original)) replace_function(package, name, f)
}

guard_package <- function(package, ...) {
  for (name in names(WRITERS[[package]])) guard(package, name, WRITERS[[package]][[name]], "change")
  for (name in names(READERS[[package]])) guard(package, name, READERS[[package]][[name]], "read")
  if (package %in% c("base", "utils", "stats", "methods", "grDevices", state$watched)) return()
  for (name in intersect(getNamespaceExports(package), state$names)) {
    f <- get0(name, asNamespace(package), inherits = FALSE)
    arguments <- grep(PATH_ARGUMENTS, if (is.function(f)) names(formals(f)), ignore.case = TRUE, value = TRUE)
    if (length(arguments)) guard(package, name, arguments, if (grepl(READS_ONLY, name)) "read" else "change")
  }
}

learn_names <- function(code) {
  state$names <- union(state$names, gsub("[\"'`]", "", utils::getParseData(code)$text))
  for (package in loadedNamespaces()) guard_package(package)
}

# These look at files that may lie outside the copy.
file_stand_ins <- function() {
  placed <- function(paths) vapply(paths, function(path) mirror_of(path, absolute(path), "read"), "", USE.NAMES = FALSE)
  outside <- function(paths) ifelse(vapply(paths, function(path) any(is_within(absolute(path), state$folders)), NA, USE.NAMES = FALSE), paths, placed(paths))
  listing <- function(path = ".", ...) {
    state$read <- union(state$read, vapply(outside(path), absolute, ""))
    list.files(outside(path), ...)
  }
  list(list.files = listing, dir = listing, file.exists = function(...) file.exists(as.character(outside(c(...)))),
       dir.exists = function(paths) dir.exists(as.character(outside(paths))),
       source = function(file, ...) {
         if (is.character(file)) aside(learn_names(parse(file, keep.source = TRUE)))
         passed_on(source, sys.call(), parent.frame())
       },
       sink = function(file = NULL, ...) {
         if (is.character(file)) state$sunk <- c(state$sunk, absolute(mirrored(file, "write")))
         sink(file, ...)
       })
}

guard_files <- function(scratch, folder) {
  state$scratch <- scratch
  state$folders <- folder
  state$temporary <- absolute(tempdir())
  state$software <- vapply(c(R.home(), .libPaths(), dirname(state$oracle_files[[1]][1])), absolute, "")
  state$stamps <- list()
  state$has_read <- FALSE
  state$copying <- FALSE
  for (package in .packages(all.available = TRUE)) {
    if (isNamespaceLoaded(package)) guard_package(package) else setHook(packageEvent(package, "onLoad"), guard_package)
  }
  for (name in CONNECTIONS) guard("base", name, "description", bquote(.(connection_mode)(open)))
  for (name in c("install.packages", "update.packages", "remove.packages")) replace_function("utils", name, skipped(name))
  setwd(folder)
}

# Copies a folder to its mirror, without its hidden or linked subfolders. FALSE if it is too large.
copy_folder <- function(real, copy) {
  files <- character()
  folders <- "."
  done <- 0
  while (done < length(folders)) {
    inner <- file.path(folders[done <- done + 1], list.files(file.path(real, folders[done]), all.files = TRUE, no.. = TRUE))
    paths <- file.path(real, inner)
    files <- c(files, inner[utils::file_test("-f", paths)])
    kept <- dir.exists(paths) & !startsWith(basename(inner), ".") & !nzchar(Sys.readlink(paths))
    folders <- c(folders, inner[kept & !startsWith(basename(inner), "pydta-migrate-")])
    if (length(files) + length(folders) > state$most_files) return(FALSE)
  }
  if (sum(file.size(file.path(real, files))) > state$most_bytes) return(FALSE)
  state$copying <- TRUE
  on.exit(state$copying <- FALSE)
  for (folder in folders) dir.create(file.path(copy, folder), showWarnings = FALSE, recursive = TRUE)
  file.copy(file.path(real, files), file.path(copy, files), overwrite = FALSE, copy.mode = FALSE)
  TRUE
}

change_folder <- function(dir) {
  full <- absolute(dir)
  real <- unmirrored(full)
  copy <- file.path(state$scratch, sub("^/|:", "", real))
  if (is_within(full, state$temporary)) return(setwd(dir))
  if (dir.exists(real) && !any(is_within(copy, state$folders))) {
    if (!copy_folder(real, copy)) stop("The folder ", dir, " is too large to copy. Put the data in a folder of their own.")
    state$folders <- c(state$folders, copy)
  }
  if (dir.exists(copy)) return(setwd(copy))
  # The script's own folder can stand for one folder on its author's machine, but not for two.
  state$absent <- union(state$absent, dir)
  harmless <- length(state$absent) == 1 && grepl("^([/~]|[A-Za-z]:)", dir) && (!state$has_read || dir %in% state$excused)
  if (harmless) state$excused <- dir
  (if (harmless) note else omit)(paste("setwd() was skipped, because there is no folder", dir))
}
