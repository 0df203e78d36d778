"""Cross-checking every table in a user's folder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydta.data.read import read
from pydta.data.studies import Studies
from pydta.errors import PydtaError, RUnavailableError
from pydta.models.accuracy.tables.bivariate import bivariate
from pydta.models.accuracy.tables.reitsma import reitsma
from pydta.parity.calls import checksum
from pydta.parity.checks import SELF, failure, not_run
from pydta.parity.dispatch import plan_for
from pydta.parity.printed import MAIN_OUTPUTS
from pydta.parity.runner import NO_ORACLE, Outcome, ask_live
from pydta.parity.session import TIME_LIMIT, RSession

TOPIC = "data"
MODELS = {"bivariate": bivariate, "reitsma": reitsma}


def tables_in(folder: Path) -> Iterator[tuple[str, Studies | str]]:
    """The studies of each file at any depth, or why it cannot be read.

    A column named `table` splits a file.
    """
    for path in sorted(folder.rglob("*")):
        place = path.relative_to(folder)
        if not path.is_file() or any(part.startswith((".", "~$")) for part in place.parts):
            continue
        name = f"{TOPIC}/{folder.resolve().name}/{place.as_posix()}"
        try:
            studies = read(path)
        except PydtaError as error:
            yield name, str(error)
            continue
        covariates = studies.covariates.rename(columns=str.casefold)
        if "table" not in covariates:
            yield name, studies
            continue
        for key, rows in covariates.groupby("table", sort=False, dropna=False).indices.items():
            yield f"{name}/{key}", studies.take(rows)


def run_table(name: str, studies: Studies | str, model: str, session: RSession | None) -> Outcome:
    """The model at its defaults, with each row as a study of its own.

    R thus repeats the adjusted profile limits, which take most of the time.
    """
    outcome = Outcome(
        f"{name}/{model}", "crosscheck", (), f"pydta.{model}({name}, pool=True)", name, model=model
    )
    if isinstance(studies, str):
        return replace(outcome, checks=[not_run(NO_ORACLE, studies)])
    outcome = replace(outcome, origin="Given with --data.", checksum=checksum(studies.counts))
    if session is None:
        return replace(outcome, checks=[not_run(NO_ORACLE, "Your own tables need R; give --live.")])
    try:
        plan = plan_for(MODELS[model](studies, pool=True), MAIN_OUTPUTS)  # type: ignore[operator]
        # GLMMadaptive would double the time, and direct integration checks the same fit.
        plan = plan.only(plan.calls.keys() - {"GLMMadaptive"})
        answers = ask_live(plan, session, TIME_LIMIT)
    except RUnavailableError:
        raise
    except PydtaError as error:
        return replace(outcome, checks=[not_run(NO_ORACLE, f"pydta refuses this table: {error}")])
    try:
        checks = list(plan.judge(answers))
    except Exception as error:
        # One broken table must not hide the verdicts on the others.
        checks = [failure(SELF, f"{type(error).__name__}: {error}")]
    r_calls = {oracle: call.target for oracle, call in plan.calls.items()}
    return replace(outcome, checks=checks, answers=answers, r_calls=r_calls)
