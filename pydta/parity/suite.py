"""The validation suite: choosing the cases and running them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from pydta.data.studies import Studies
from pydta.errors import InputError, check_whole
from pydta.files import PathLike
from pydta.parity import catalogue, shipped, sweep
from pydta.parity.identity import identity
from pydta.parity.recordings import Recording
from pydta.parity.runner import Outcome, run_case
from pydta.parity.session import RSession, shared_session
from pydta.parity.validation import Validation

# Given a session, or None to replay, a job returns its outcome and what it recorded.
Job = Callable[[RSession | None], tuple[Outcome, Recording | None]]
# Below these numbers of cases, starting more processes costs more than it saves.
_FEW_REPLAYED, _FEW_LIVE = 100, 12


def validate(
    *,
    live: bool = False,
    record: bool = False,
    data: Sequence[PathLike] = (),
    only: Sequence[str] = (),
    progress: bool = False,
    workers: int | None = None,
) -> Validation:
    """Run the qualification suite; the options are those of `pydta validate`.

    `workers` is the number of processes: by default one a core, or one for a few cases.

    >>> validate(only=["simulation"]).passed
    True
    """
    if record and not shipped.IN_CHECKOUT:
        raise InputError("--record rewrites reference_outputs/, so it needs a source checkout.")
    if workers is not None:
        check_whole("workers", workers, 1, 1024)
    only = [only] if isinstance(only, str) else only
    folders = [Path(folder) for folder in ([data] if isinstance(data, str | Path) else data)]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that holds the tables.")

    def reaches(topic: str) -> bool:
        return not only or any(fnmatchcase(topic, pattern.split("/")[0]) for pattern in only)

    with RSession() if live or record else nullcontext() as session:
        platform = session.start() if session else {}
        jobs: list[tuple[str, Job]] = []
        stores: dict[Path, tuple[Recording, list[str]]] = {}
        # A worker that is kept from an earlier run may be in another directory.
        run = partial(_case, record, [folder.resolve() for folder in folders])
        for topic in filter(reaches, catalogue.topics()):
            cases = catalogue.cases(topic)
            recording = Recording(shipped.RECORDINGS / f"{topic}.json")
            stores[recording.path] = recording, [case.id for case in cases]
            cases = [case for case in cases if chosen(case.name, only)]
            jobs += [(case.name, partial(run, case, recording.part(case.id))) for case in cases]
        for folder in folders if reaches(sweep.TOPIC) and not record else ():
            jobs += [
                (f"{name}/{model}", partial(_table, name, studies, model))
                for name, studies in sweep.tables_in(folder)
                for model in sweep.MODELS
                if chosen(f"{name}/{model}", only)
            ]
        if idle := [each for each in only if not any(chosen(name, [each]) for name, _ in jobs)]:
            raise InputError(
                f"No case matches {', '.join(idle)}. The topics are "
                f"{', '.join(catalogue.topics())}; {sweep.TOPIC} stands for the tables in --data."
            )
        results = _run_all([job for _, job in jobs], session, workers)
        done = list(tqdm(results, total=len(jobs), unit="case", disable=not progress, leave=False))
    outcomes = [outcome for outcome, _ in done]
    for _, part in done:
        if part is not None:
            stores[part.path][0].update(part)
    for recording, ids in stores.values() if record else ():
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


def chosen(name: str, only: Sequence[str]) -> bool:
    """Whether the patterns of `--only` select this case."""
    return not only or any(fnmatchcase(f"{name}/", f"{p.rstrip('/')}/*") for p in only)


def _run_all(
    jobs: Sequence[Job], session: RSession | None, workers: int | None
) -> Iterable[tuple[Outcome, Recording | None]]:
    """The results, in the order of the jobs."""
    if workers is None:
        workers = 1 if len(jobs) < (_FEW_LIVE if session else _FEW_REPLAYED) else -1
    if effective_n_jobs(workers) == 1:
        return (job(session) for job in jobs)
    if session:
        session.close()
    parallel = Parallel(workers, return_as="generator")
    return parallel(delayed(_in_worker)(job, session is not None) for job in jobs)


def _in_worker(job: Job, live: bool) -> tuple[Outcome, Recording | None]:
    return job(shared_session() if live else None)


def _case(
    record: bool,
    folders: Sequence[Path],
    case: catalogue.Case,
    recording: Recording,
    session: RSession | None,
) -> tuple[Outcome, Recording | None]:
    outcome = run_case(case, recording, session, record=record, folders=folders)
    return outcome, recording if record else None


def _table(
    name: str, studies: Studies | str, model: str, session: RSession | None
) -> tuple[Outcome, None]:
    return sweep.run_table(name, studies, model, session), None
