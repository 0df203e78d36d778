"""Simulation studies: every scenario by every method."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed
from tqdm.auto import tqdm

from pydta._version import __version__
from pydta.errors import InputError, check_choice, check_fraction, check_whole
from pydta.files import PathLike, write_text
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.calls import Call, made_by
from pydta.simulation.many import check_workers, in_parallel
from pydta.simulation.methods import Method, Runner, runners
from pydta.simulation.result import Simulation
from pydta.simulation.reviews import Scenario

MOST_FITS = 10_000_000
CHECKPOINT_VERSION = 1
_FITS_FOR_ALL_CORES = 4_000
_BLOCK = 250  # Fixed, so that the draws depend on neither the workers nor the replicates.


def simulate(
    scenarios: Scenario | AccuracyFit | Mapping[str, object] | Iterable[Scenario],
    methods: Method | Sequence[Method] | Mapping[str, Method] = "bivariate",
    *,
    replicates: int = 1000,
    seed: int = 0,
    level: float = 0.95,
    workers: int | None = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Measure bias, RMSE, coverage, width and the rates of failure and of boundary fits.

    Parameters:
        scenarios: A `Scenario` or several; a fit, for reviews like it; or a grid, mapping fields of
            `Scenario` to a value or a list of values.
        methods: "bivariate", "laplace", "reitsma" or "reitsma-ml", optionally with an interval, as
            in "bivariate:t"; R's "lme4", "glmmTMB" or "mada"; or a function from studies to a
            result with `sensitivity` and `specificity`. A mapping names the methods, and its values
            may also be mappings of `fit_many`'s options. Every method sees the same data.
        workers: joblib's `n_jobs`; by default a large study uses every core. No result depends on
            it.
        checkpoint: A folder that keeps finished blocks, so that an interrupted run resumes.
        progress: Whether to show a bar; by default, on a terminal or in a notebook.
        replicates, seed, level: The reviews of each scenario, their seed, and the confidence level.

    Returns:
        Each method's performance in each scenario.

    >>> study = simulate({"studies": [5, 20]}, ["laplace", "laplace:t"], replicates=20)
    >>> len(study.fits)
    80
    """
    check_whole("replicates", replicates, 1, MOST_FITS)
    check_whole("seed", seed, 0, 2**63)
    check_fraction("level", level)
    check_workers(workers)
    grid, named = _grid(scenarios), _named(methods)
    if (total := len(grid) * len(named) * replicates) > MOST_FITS:
        raise InputError(f"That is {total:,} fits; the limit is {MOST_FITS:,}. Split the study.")
    folder = _folder(checkpoint)
    tasks = [
        _Task(number, scenario, runner, seed, first, min(_BLOCK, replicates - first))
        for (number, scenario), runner in product(enumerate(grid), runners(named, level))
        for first in range(0, replicates, _BLOCK)
    ]
    tables = {index: task.load(folder) for index, task in enumerate(tasks)}
    waiting = [index for index, found in tables.items() if found is None]
    done = total - sum(tasks[index].fit_count for index in waiting)
    hidden = None if progress is None else not progress
    jobs = (delayed(tasks[index].run)() for index in waiting)
    with tqdm(total=total, initial=done, unit="fit", disable=hidden) as bar:
        results = in_parallel(jobs, workers, large=total - done >= _FITS_FOR_ALL_CORES)
        for index, found in zip(waiting, results, strict=True):
            tasks[index].save(folder, found)
            tables[index] = found
            bar.update(tasks[index].fit_count)
    fits = pd.concat([task.labelled(tables[i] or []) for i, task in enumerate(tasks)])
    fits["method"] = pd.Categorical(fits["method"], list(named))
    fits = fits.sort_values(["scenario", "method", "replicate"], ignore_index=True)
    inputs = (dict(scenarios) if isinstance(scenarios, Mapping) else grid), methods
    call = Call("pydta.simulate", inputs, {"replicates": replicates, "seed": seed, "level": level})
    return made_by(Simulation(tuple(grid), replicates, seed, level, fits), call)


@dataclass(frozen=True)
class _Task:
    """One block of replicates of one scenario, for the methods of one runner."""

    number: int
    scenario: Scenario
    runner: Runner
    seed: int
    first: int
    count: int

    @property
    def fit_count(self) -> int:
        return self.count * len(self.runner.names)

    def run(self) -> list[pd.DataFrame]:
        # Keyed by the scenario itself, so that adding another changes none of its draws.
        key = int(_digest(self._scenario_key)[:8], 16), self.first
        counts = self.scenario.draw(_BLOCK, np.random.SeedSequence(self.seed, spawn_key=key))
        return self.runner.run(counts[: self.count])

    def labelled(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        replicate = self.first + np.arange(self.count)
        labels = (
            {"scenario": self.number, "method": n, "replicate": replicate}
            for n in self.runner.names
        )
        return pd.concat(
            pd.DataFrame(label).join(t) for label, t in zip(labels, tables, strict=True)
        )

    def load(self, folder: Path | None) -> list[pd.DataFrame] | None:
        if folder is None or not (path := folder / self._file).exists():
            return None
        try:
            return [pd.DataFrame(table) for table in json.loads(path.read_bytes())["tables"]]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"The checkpoint {path} cannot be read. Delete it.") from error

    def save(self, folder: Path | None, tables: list[pd.DataFrame]) -> None:
        if folder is not None:
            stored = {
                "format_version": CHECKPOINT_VERSION,
                "tables": [t.to_dict("list") for t in tables],
            }
            write_text(folder / self._file, json.dumps(stored))

    @property
    def _scenario_key(self) -> list[object]:
        return [np.asarray(value, dtype=float).tolist() for value in astuple(self.scenario)]

    @property
    def _file(self) -> str:
        """Named by all that decides the answers, so a changed study never reads a stale block."""
        inputs = self._scenario_key, self.runner.identity, self.seed, self.first, self.count
        return f"{_digest([CHECKPOINT_VERSION, __version__, *inputs])[:32]}.json"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _grid(scenarios: Any) -> list[Scenario]:
    if isinstance(scenarios, AccuracyFit):
        return [Scenario.like(scenarios)]
    if isinstance(scenarios, Mapping):
        for name in scenarios:
            check_choice("A field of the grid", name, [field.name for field in fields(Scenario)])
        axes = [list(v) if pd.api.types.is_list_like(v) else [v] for v in scenarios.values()]
        check_whole("The number of scenarios", prod(map(len, axes)), 1, 100_000)
        return [Scenario(**dict(zip(scenarios, values, strict=True))) for values in product(*axes)]
    grid = list(scenarios) if isinstance(scenarios, Iterable) else [scenarios]
    if not grid or not all(isinstance(scenario, Scenario) for scenario in grid):
        raise InputError('Give a Scenario, several, a fit, or a grid such as {"studies": [5, 10]}.')
    return grid


def _named(methods: Any) -> dict[str, Method]:
    if not isinstance(methods, Mapping):
        listed = list(methods) if isinstance(methods, list | tuple) else [methods]
        methods = {getattr(method, "__name__", str(method)): method for method in listed}
        if len(methods) < len(listed):
            raise InputError("Two methods have one name. Give a mapping from names to methods.")
    if not methods:
        raise InputError("Give at least one method.")
    return {str(name): method for name, method in methods.items()}


def _folder(checkpoint: PathLike | None) -> Path | None:
    if checkpoint is None:
        return None
    try:
        Path(checkpoint).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {checkpoint} as a folder: {error.strerror}.") from error
    return Path(checkpoint)
