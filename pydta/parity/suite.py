"""The validation suite: choosing the cases and running them."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from tqdm import tqdm

from pydta.errors import InputError
from pydta.parity import catalogue, shipped, sweep
from pydta.parity.identity import identity
from pydta.parity.recordings import Recording
from pydta.parity.runner import Outcome, run_case
from pydta.parity.session import RSession
from pydta.parity.validation import Validation
from pydta.report.files import PathLike


def validate(
    *,
    live: bool = False,
    record: bool = False,
    data: Sequence[PathLike] = (),
    only: Sequence[str] = (),
    progress: bool = False,
) -> Validation:
    """Run the qualification suite; the options are those of `pydta validate`.

    >>> validate(only=["reitsma"]).passed
    True
    """
    if record and not shipped.IN_CHECKOUT:
        raise InputError("--record rewrites reference_outputs/, so it needs a source checkout.")
    only = [only] if isinstance(only, str) else only
    folders = [Path(folder) for folder in ([data] if isinstance(data, str | Path) else data)]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that holds the tables.")

    def chosen(name: str) -> bool:
        return not only or any(fnmatchcase(f"{name}/", f"{p.rstrip('/')}/*") for p in only)

    def reaches(topic: str) -> bool:
        return not only or any(fnmatchcase(topic, pattern.split("/")[0]) for pattern in only)

    with RSession() if live or record else nullcontext() as session:
        platform = session.start() if session else {}
        jobs: list[Callable[[], Outcome]] = []
        stores: list[tuple[Recording, list[str]]] = []
        for topic in filter(reaches, catalogue.topics()):
            cases = catalogue.cases(topic)
            recording = Recording(shipped.RECORDINGS / f"{topic}.json")
            stores.append((recording, [case.id for case in cases]))
            run = partial(
                run_case, recording=recording, session=session, record=record, folders=folders
            )
            jobs += [partial(run, case) for case in cases if chosen(case.name)]
        for folder in folders if reaches(sweep.TOPIC) and not record else ():
            jobs += [
                partial(sweep.run_table, name, studies, model, session)
                for name, studies in sweep.tables_in(folder)
                for model in sweep.MODELS
                if chosen(f"{name}/{model}")
            ]
        if not jobs:
            raise InputError(
                f"No case matches {', '.join(only)}. The topics are "
                f"{', '.join(catalogue.topics())}; {sweep.TOPIC} stands for the tables in --data."
            )
        outcomes = [job() for job in tqdm(jobs, unit="case", disable=not progress, leave=False)]
    for recording, ids in stores if record else ():
        recording.save(ids)
    command = [
        "pydta validate",
        *(["--live"] if session else []),
        *(f"--data '{folder}'" for folder in folders),
        *(f"--only '{pattern}'" for pattern in only),
    ]
    answers = [answer for outcome in outcomes for answer in outcome.answers.values()]
    return Validation(
        tuple(outcomes), identity(platform, answers), " ".join(command), bool(session)
    )
