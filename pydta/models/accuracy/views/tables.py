"""The tables that a review exports."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from pydta.document.blocks import Table
from pydta.document.numbers import join
from pydta.errors import PydtaError
from pydta.measures.estimate import estimates_frame
from pydta.measures.per_study import per_study
from pydta.measures.point import MEASURES, OperatingPoint
from pydta.measures.prevalence import prevalence_quartiles
from pydta.models.accuracy.fit import AccuracyFit
from pydta.models.accuracy.network import views as network
from pydta.models.accuracy.views.parts import revman_keys
from pydta.report.parts import wide_keys


def tables(fit: AccuracyFit, prevalence: Sequence[float] = ()) -> dict[str, Table]:
    """The tables by name, at full precision. One that is undefined is named in "notes"."""
    prevalences = list(prevalence) or prevalence_quartiles(fit.studies.counts)

    def at_points(part: str, table: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
        frames = [
            table(point)
            .assign(at=point.label)
            .rename(lambda row, i=i: join("points", i, part, row))
            for i, point in enumerate(fit.points)
        ]
        return pd.concat(frames) if fit.point.values else frames[0].drop(columns="at")

    def listed(part: str) -> Table:
        frame = at_points(part, lambda p: _by_term(estimates_frame(vars(getattr(p, part)))))
        return Table(frame, keys="{row}.{column}")

    def wide(frame: pd.DataFrame, row: str) -> Table:
        return Table(frame, keys=wide_keys(frame.columns, row))

    def estimates() -> Table:
        rows = [f"points.{i}.{name}" for i in range(len(fit.points)) for name in MEASURES]
        rows += [f"coefficients.{name}" for name in fit.params.index]
        return Table(fit.tidy().set_axis(rows), keys="{row}.{column}")

    def per_1000() -> Table:
        frame = at_points("per_1000", lambda p: p.per_1000(prevalences))
        counts = {end: f"{{row}}.count.{end}" for end in ("estimate", "lower", "upper")}
        return Table(frame, keys=wide_keys(frame.columns, "{row}") | counts)

    def revman(point: OperatingPoint) -> pd.DataFrame:
        frame = point.revman().rename_axis("field").reset_index(name="value")
        return frame.set_axis(revman_keys(frame["field"]))

    def comparisons() -> Table:
        frames = [
            fit.compare(name).assign(covariate=name).rename(partial(join, name))
            for name in fit.layout.levels
        ]
        return Table(pd.concat(frames), keys="comparisons.{row}.{column}")

    builders: dict[str, Callable[[], Table]] = {
        "estimates": estimates,
        "studies": lambda: Table(fit.studies.to_frame(), keys="studies.{row}.{column}"),
        "per_study": lambda: wide(per_study(fit.studies, fit.point.level), "per_study.{row}"),
        "covariance": lambda: Table(
            fit.cov_re.reset_index(names="effect").set_axis(fit.cov_re.index),
            keys="cov_re.{row}.{column}",
        ),
        "hsroc": partial(listed, "hsroc"),
        "heterogeneity": partial(listed, "heterogeneity"),
        "per_1000": per_1000,
        "predictive_values": lambda: wide(
            at_points("predictive_values", lambda p: p.predictive_values(prevalences)), "{row}"
        ),
        "empirical_bayes": lambda: wide(fit.empirical_bayes(), "empirical_bayes.{row}"),
        "diagnostics": lambda: wide(fit.diagnostics(), "diagnostics.{row}"),
        "weights": lambda: wide(fit.weights(), "weights.{row}"),
        "revman": lambda: Table(at_points("", revman), keys={"value": "{row}"}),
    }
    if fit.layout.levels:
        builders["comparisons"] = comparisons
    builders |= network.tables(fit)
    found, notes = {}, [fit.views().methods(), *fit.notes]
    for name, build in builders.items():
        try:
            found[name] = build()
        except PydtaError as error:
            notes.append(f"There is no table {name}. {error}")
    return found | {"notes": Table(pd.DataFrame({"note": notes}))}


def _by_term(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(frame["term"].to_numpy())
