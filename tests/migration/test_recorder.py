"""The recorder in live R."""

import runpy
import shutil
from pathlib import Path

import pytest

import pydta

pytestmark = pytest.mark.r
COUNTS = "TP,FN\n40,5\n18,9\n61,4\n25,14\n"


def run(folder, text, name="s.R", **options):
    folder.mkdir(exist_ok=True)
    (folder / "d.csv").write_text(COUNTS)
    (folder / name).write_text(text)
    return pydta.migrate(folder / name, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_recorded_script_still_passes():
    result = pydta.migrate(Path(__file__).with_name("review.R"))
    assert result.passed
    assert [step.line for step in result.steps] == [10, 12, 16, 16, 21, 22]
    assert "install.packages() was skipped" in result.notes[0]


def test_the_users_files_stay_as_they_were(tmp_path):
    folder, other = tmp_path / "review", tmp_path / "other.csv"
    other.write_text(COUNTS)
    script = f"""
        d <- read.csv("../other.csv")
        write.csv(1, "d.csv"); write.csv(1, "{folder}/d.csv"); cat("x", file = "../other.csv")
        saveRDS(d, "{tmp_path}/new.rds"); stopifnot(identical(d, readRDS("{tmp_path}/new.rds")))
        pdf("{tmp_path}/plot.pdf"); plot(1); dev.off()
        ragg::agg_png("{other}"); plot(1); dev.off()
        fs::file_copy("s.R", "{other}", overwrite = TRUE)
        file.remove("{other}"); unlink("{folder}", recursive = FALSE)
        setwd("{tmp_path}"); writeLines("x", "other.csv")
        utils::install.packages("meta"); remotes::install_github("a/b")
        meta::metaprop(TP, TP + FN, data = d)
        quit()
        stop("not reached")
    """
    result = run(folder, script)
    assert (result.passed, result.errors, len(result.notes)) == (True, [], 2)
    expected = {other: COUNTS, folder / "d.csv": COUNTS, folder / "s.R": script}
    assert contents(tmp_path) == {path: text.encode() for path, text in expected.items()}


def test_calls_are_found_however_they_are_made(tmp_path):
    chunk = """
        lapply("meta", library, character.only = TRUE)
        d <- read.csv("d.csv"); paste <- function(...) stop("mine")
        pool <- function(x, ...) metaprop(x$TP, x$TP + x$FN, ...)
        a <- pool(d, method = "Inverse")
        b <- d |> with(metaprop(TP, TP + FN))
        c <- do.call(metaprop, list(d$TP, d$TP + d$FN))
        e <- lapply(list(d$TP), metaprop, n = d$TP + d$FN)
        f <- metaprop(rbinom(4, 30, 0.6), rep(30, 4))
        g <- metaprop(TP, TP + FN, data = d
        metaprop <- d; h <- metaprop(TP, TP + FN, data = metaprop, subset = TP > 20)
    """
    result = run(tmp_path, f"Some text (\n```{{r}}{chunk}\n```\nmore", "s.Rmd")
    found = [(step.line, step.verdict) for step in result.steps]
    assert found == [
        *((line, "agrees") for line in (5, 7, 8, 9, 10)),
        (11, "not run"),
        (12, "agrees"),
    ]


def test_lme4s_own_figures_are_explained_by_putting_them_right(tmp_path):
    pydta.example("pet").to_frame()[:12].to_csv(tmp_path / "pet.csv", index=False)
    script = """
        library(lme4); d <- read.csv("pet.csv")
        y <- rbind(transform(d, a = TP, b = FN, sens = 1), transform(d, a = TN, b = FP, sens = 0))
        y$spec <- 1 - y$sens
        singular <- glmer(cbind(a, b) ~ 0 + sens + spec + (0 + sens + spec | study), y, binomial)
        logLik(update(singular, . ~ sens + (1 | study), nAGQ = 7))
    """
    result = run(tmp_path, script)
    assert [step.verdict for step in result.steps] == ["explained"] * 3
    known = {check.known for step in result.steps for check in step.checks}
    assert known - {""} == {"lme4-singular-vcov", "lme4-quadrature-loglik"}


def test_the_time_limit_keeps_what_was_done(tmp_path):
    script = "metafor::escalc('PLO', xi = 1, ni = 3)\nrepeat {}\nx <- 1"
    result = run(tmp_path, script, timeout=5)
    assert not result.passed
    assert [step.line for step in result.steps] == [1]
    assert "time limit" in result.summary()


POOL = "meta::metaprop(TP, TP + FN, data = d)"


def studies(result):
    return [check.ours for step in result.steps for check in step.checks if check.quantity == "k"]


def test_what_r_did_not_run_or_pydta_did_not_check_is_named(tmp_path):
    (tmp_path / "more.R").write_text(f"library(notInstalled)\n{POOL}")
    script = f"""d <- read.csv("d.csv")
        d <- d[d$TP > least, ]
        source("more.R")
        system("sort d.csv")
        setwd("/no/such/folder")
        lowess(d$TP, d$FN); MASS::rlm(TP ~ FN, d)
        inside <- function() {POOL}[["null.effect"]]
        inside()
        parallel::mclapply(1, function(i) i)
    """
    result = run(tmp_path, script)
    assert [line for line, _ in result.errors] == [2, 3]
    assert [text[:6] for text in result.omitted] == ["Line 4", "Line 5"]
    found = [(step.function, step.verdict) for step in result.steps]
    assert found == [(name, "unsupported") for name in ("lowess", "rlm", "metaprop", "mclapply")]


def test_another_folder_is_read_whole(tmp_path):
    (tmp_path / "data").mkdir()
    for name in "abc":
        (tmp_path / f"data/{name}.csv").write_text(COUNTS)
    script = f'setwd("{tmp_path}/data")\nfor (f in list.files()) {{ d <- read.csv(f); {POOL} }}'
    result = run(tmp_path / "review", script)
    assert (result.passed, studies(result)) == (True, [4, 4, 4])


def test_a_notebook_runs_as_knitr_would_run_it(tmp_path):
    chunks = [
        ("", 'd <- read.csv("d.csv")\nd <- d[d$TP > params$least, ]'),
        ("", "#| eval: false\nd <- d[1, ]"),
        (" a-label, eval = params$least > 100", "d <- d[1, ]"),
        ("", "knitr::opts_chunk$set(eval = FALSE)"),
        ("", "d <- d[1, ]"),
    ]
    text = "".join(f"```{{r{heading}}}\n{code}\n```\n" for heading, code in chunks)
    result = run(tmp_path, f"---\nparams:\n  least: 20\n---\n{text}Of `r {POOL}$k`.", "s.qmd")
    assert (result.passed, studies(result)) == (True, [3])


def test_the_twin_gives_rs_new_numbers_after_a_count_changes(tmp_path):
    shutil.copytree(Path(__file__).with_name("update"), tmp_path, dirs_exist_ok=True)
    script, twin, data = tmp_path / "update.R", tmp_path / "twin.py", tmp_path / "studies.csv"
    result = pydta.migrate(script, python=twin)
    assert (result.passed, result.recorded_steps) == (True, [])
    data.write_text(data.read_text().replace("Abe,2001,CT,40,", "Abe,2001,CT,4,"))
    assert not result.checking(twin).passed
    assert pydta.migrate(script, check=twin).passed


def test_a_higher_likelihood_than_rs_is_explained_by_searching_again(tmp_path, external_data):
    shutil.copy(Path(external_data) / "tables/schuetz_paired5.csv", tmp_path / "paired.csv")
    script = """
        library(lme4); d <- read.csv("paired.csv")
        y <- rbind(transform(d, a = TP, b = FN, se = 1), transform(d, a = TN, b = FP, se = 0))
        y <- transform(y, sp = 1 - se, A = Test == "MRI", B = Test == "CT")
        y <- transform(y, seA = se * A, seB = se * B, spA = sp * A, spB = sp * B)
        fit <- glmer(cbind(a, b) ~ 0 + seA + seB + spA + spB + (0 + seA + spA | study) +
                       (0 + seB + spB | study), y, binomial)
        fixef(fit)
    """
    result = run(tmp_path, script)
    assert [step.verdict for step in result.steps] == ["explained", "agrees"]
    (llf,) = (check for check in result.steps[0].checks if check.quantity == "llf")
    assert (round(llf.reference, 3), round(llf.ours, 3)) == (-43.841, -43.826)
    assert "lower likelihood" in llf.reason


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("if (require(notInstalled)) fit_it(d)", "package notInstalled is not installed"),
        ('f <- function() if (!requireNamespace("absent")) 0 else 1; f()', "package absent"),
        ('tryCatch(d <- read.csv("other.csv"), error = function(e) 0)', "without the file other"),
        ('getFromNamespace("metabin", "meta")(1, 5, 2, 5)', "not watched"),
        ('require(notInstalled); if (!require(absent)) install.packages("absent")', ""),
    ],
)
def test_a_script_that_goes_round_what_is_missing_does_not_pass(tmp_path, line, words):
    result = run(tmp_path, f'd <- read.csv("d.csv")\n{line}\n{POOL}')
    assert (result.passed, result.errors) == (not words, [])
    assert words in "".join(result.omitted)


IDIOMS = """#!/usr/bin/env Rscript
library(meta); library(metafor); library(dplyr)
cat("Run on", format(Sys.time()), "\\n")
d <- read.csv("d.csv")
pooled <- d %>% filter(TP > 1) %>% metaprop(TP, TP + FN, data = ., method = "Inverse")
.fit <- rma(measure = "PLO", xi = TP, mi = FN, data = d, method = "DL")
share <- function(fit) predict(fit, transf = transf.ilogit)$pred
cat("\\n── Pooled\\n", sprintf("%.4f", share(.fit)), "\\n")
i <- 1
while (d$TP[i] < 50) i <- i + 1
if (!"FP" %in% names(d)) cat(LETTERS[i], "\\n")
root <- c(d$TP[1], 2) + t(chol(matrix(c(4, 1, 1, 3), 2)))
d[, -1] <- round(d[, -1] / 2)
saving <- function(name, drawing) {
  png(name)
  on.exit(dev.off())
  drawing
}
saving("a.png", { plot(d$TP, d$FN); rect(20, 3, 30, 5); mtext("Counts") })
plot(d$TP, d$FN); abline(lm(FN ~ TP, d))
if (requireNamespace("meta")) print(root)
if (nrow(d) < 5) quit(save = "no")
cat("Five or more")
"""


def test_common_idioms_are_translated_and_follow_the_data(tmp_path, capsys):
    result = run(tmp_path, IDIOMS, python=(twin := tmp_path / "twin.py"))
    assert (result.passed, result.recorded_steps) == (True, [])
    assert list(result.outputs["line"][result.outputs["state"] != "reproduced"]) == [3]
    text = twin.read_text(encoding="utf-8")
    assert all(words in text for words in ('"\\n── Pooled', '"FP" not in', "_fit = metafor"))
    assert "Rscript" not in text
    (tmp_path / "d.csv").write_text(COUNTS.replace("18,9", "58,9"))
    assert pydta.migrate(tmp_path / "s.R", check=twin).passed
    (tmp_path / "d.csv").write_text(COUNTS.replace("18,9", "58,9") + "7,7\n")
    with pytest.raises(SystemExit, match="the rest of the script was not translated"):
        runpy.run_path(str(twin))
    assert "B" in capsys.readouterr().out.split()
    assert (tmp_path / "a.png").stat().st_size


def test_a_call_on_a_fits_numbers_is_held_to_the_twins(tmp_path):
    pydta.example("pet").to_frame().to_csv(tmp_path / "pet.csv", index=False)
    script = """
        library(lme4); d <- read.csv("pet.csv")
        fit <- glmer(cbind(TP, FN) ~ 1 + (1 | study), d, binomial)
        cor.test(fitted(fit), d$TN)
    """
    result = run(tmp_path, script, python=(twin := tmp_path / "twin.py"))
    assert result.checking(twin).passed
    twin.write_text(twin.read_text().replace('d["TN"]', 'd["TN"] ** 1.01'))
    assert result.checking(twin).status == "failed"


def test_a_plot_neither_hides_its_curve_nor_is_lost_for_a_stray_argument(tmp_path):
    script = """
        library(pROC); data(aSAH)
        model <- glm(outcome ~ s100b + age, binomial, aSAH)
        curve <- roc(aSAH$outcome, fitted(model))
        plot(curve)
        plot(curve, colour = "red")
        auc(curve)
    """
    result = run(tmp_path, script, python=(twin := tmp_path / "twin.py"))
    assert result.passed
    assert list(result.outputs["reason"]) == ["", "it is drawn without its argument colour", ""]
    assert twin.read_text().count("pROC.plot(curve)") == 2


HANDLING = """library(dplyr)
d <- within(read.csv("d.csv"), { n <- TP + FN; share <- TP / n })
d$kind <- recode(ifelse(d$TP > 30, "a", "b"), a = "large")
print(d %>% mutate(across(c(TP, FN), ~ .x + 0.5)) %>% summarise(across(c(TP, n), sum)))
limits <- t(mapply(function(x, n) prop.test(x, n)$conf.int, d$TP, d$n))
print(limits)
print(append(rank(d$TP), c(IQR(d$TP), weighted.mean(d$share, d$n), match(max(d$TP), d$TP))))
print(prop.table(table(d$kind)))
print(prop.table(table(d$kind, d$FN > 4), 1))
print(cov2cor(matrix(c(d$TP[2], 2, 2, 3), 2))[1, 2])
rows <- NULL
for (i in 1:3) rows <- rbind(rows, c(i, d$TP[i]))
print(rows)
kept <- list(); kept$counts$all <- sum(d$n)
cat("Total", file = "log.txt"); cat("", kept$counts$all, file = "log.txt", append = TRUE)
"""


def test_the_handling_of_data_follows_a_changed_count(tmp_path):
    result = run(tmp_path, HANDLING, python=(twin := tmp_path / "twin.py"))
    assert (result.passed, result.recorded_steps) == (True, [])
    (tmp_path / "d.csv").write_text(COUNTS.replace("18,9", "88,9"))
    assert not result.checking(twin).passed
    assert pydta.migrate(tmp_path / "s.R", check=twin).passed


def test_what_is_made_from_rs_values_is_not_called_reproduced(tmp_path):
    script = f"""d <- read.csv("d.csv"); print({POOL}$k)
        root <- svd(as.matrix(d))$d
        twice <- 2 * root
        print(twice)
        write.csv(data.frame(twice), "twice.csv")
        png("a.png"); plot(d$TP, d$FN); points(twice, twice); invisible(dev.off())
        twice <- 2 * d$TP; print(twice)
        data(women); print(sum(women$height))
    """
    outputs = run(tmp_path, script).outputs
    borrowed = outputs[outputs["state"] != "reproduced"]
    assert list(borrowed["line"]) == [4, 5, 6, 6]
    assert set(borrowed["state"]) == {"recorded"}
    assert set(borrowed["reason"]) == {"it uses R's values from line 2"}


def test_a_twin_does_not_stop_for_what_no_number_needs(tmp_path):
    script = f"""d <- read.csv("d.csv"); fit <- {POOL}
        women <- subset(d, TP > 20); print(sum(women$TP))
        class(fit)
        str(fit)
        d1 <- d[1:2, ]; d2 <- d[3:4, ]
        for (i in 1:2) print(sum(get(paste0("d", i))$TP))
        print(apply(cbind(d$TP, d$FN), 2, sum))
        near <- function(x, y) isTRUE(all.equal(x, y, tolerance = sqrt(.Machine$double.eps)))
        print(1 * c(near(d$TP[1], 40 + 1e-7), near(0, 1e-7)))
        print(1 * c(inherits(d, "data.frame"), inherits(d, "reitsma")))
    """
    result = run(tmp_path, script, python=(twin := tmp_path / "twin.py"))
    assert (result.passed, result.recorded_steps) == (True, [])
    assert list(result.outputs["line"][result.outputs["state"] != "reproduced"]) == [3, 4]
    (tmp_path / "d.csv").write_text(COUNTS.replace("40,5", "88,5"))
    assert pydta.migrate(tmp_path / "s.R", check=twin).passed


def test_one_study_between_perfect_ones_agrees(tmp_path):
    result = run(tmp_path, "meta::metaprop(c(17, 17, 7, 27), c(18, 17, 7, 27))")
    assert result.passed


def test_a_recorded_step_stops_on_a_change_behind_a_step_that_is_left_out(tmp_path):
    script = f"""d <- data.frame(TP = c(40, 18, 61), FN = c(5, 9, 4))
        d <- list2env(d)
        d <- as.data.frame(mget(c("TP", "FN"), d))
        print({POOL}$k)
    """
    result = run(tmp_path, script, python=(twin := tmp_path / "twin.py"))
    assert [line for line, _ in result.recorded_steps] == [2, 3]
    runpy.run_path(str(twin))
    twin.write_text(twin.read_text().replace("[40, 18", "[4, 18"))
    with pytest.raises(SystemExit, match="Stopped at line 2"):
        runpy.run_path(str(twin))
