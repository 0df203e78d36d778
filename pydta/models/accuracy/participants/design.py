"""From participants to the rows of a model, with covariates split within and across studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from pydta.arrays import Array
from pydta.choices import CovariateEffects, CovariateValues
from pydta.data.model_frame import categorical_levels, covariate_values
from pydta.data.names import key, listing, matching
from pydta.data.studies import Studies
from pydta.data.table import Table
from pydta.engine.covariance import columns_by_level
from pydta.engine.links import LINKS
from pydta.errors import FitError, InputError
from pydta.measures.moments import MARGINS
from pydta.models.accuracy.participants.rows import ParticipantRows, selection_offsets
from pydta.models.accuracy.participants.terms import PEOPLE, Sample, mean_name, reported_means
from pydta.models.accuracy.rows import Setting
from pydta.models.accuracy.tables.design import Form
from pydta.models.spreads import ByCategory, StudySpreads

EFFECTS = get_args(CovariateEffects)
MOST_DESIGN_CELLS = 40_000_000
_FLAT = 1e-10


class Column(NamedTuple):
    """A fixed effect. `kind` is "within", "across" or "study"; `position` is in its coding."""

    margin: int
    kind: str
    position: int
    term: str
    name: str


@dataclass(frozen=True, eq=False)
class ParticipantDesign:
    """`means[margin]` is (studies, coded covariates): x̄ within study and disease group.

    `slopes` gives each random slope's column and its within-study standard deviation. The
    engine's slope is per standard deviation, so that the search is the same in any units. With
    `slopes_apart`, a term's slopes are independent of the intercepts and of other terms' slopes.
    In `coded`, a participant who lacks a covariate is at the means of their study and group.
    `source` is the input before any row was left out.
    `merged` says that participants with identical rows share one binomial row. `defaults` holds
    covariate values that the caller chose for the summary.
    """

    sample: Sample
    effects: str
    columns: tuple[Column, ...]
    slopes: Mapping[Column, float]
    coded: tuple[Array, Array]
    means: tuple[Array, Array]
    notes: tuple[str, ...]
    source: tuple[Table, Studies | None]
    link: str
    slopes_apart: bool
    spreads: StudySpreads
    merged: bool = True
    defaults: tuple[tuple[str, Any], ...] = ()

    @property
    def studies(self) -> Studies:
        return self.sample.studies

    @property
    def study_count(self) -> int:
        return len(self.sample.studies)

    @property
    def pair(self) -> Array:
        return np.arange(self.study_count)

    @property
    def has_within(self) -> bool:
        return any(column.kind == "within" for column in self.columns)

    @property
    def has_incomplete(self) -> bool:
        return not all(terms.complete.all() for terms in self.sample.terms)

    @cached_property
    def has_means(self) -> Array:
        """Which studies' covariate means are known, (margins, studies)."""
        people, known = self.sample.people, self.tables.n.reshape(2, -1) > 0
        known[:, len(people.labels) :] &= self.effects != "within"
        for margin, terms in enumerate(self.sample.terms):
            study = people.study[people.margin == margin][terms.complete]
            known[margin, : len(people.labels)] = np.bincount(study, minlength=len(people.labels))
        return known

    @property
    def study_means_count(self) -> int:
        """The most coefficients of one margin that only differences between studies inform."""
        return max(sum(c.margin == m and c.kind != "within" for c in self.columns) for m in (0, 1))

    @cached_property
    def levels(self) -> dict[str, tuple[Any, ...]]:
        found: dict[str, tuple[Any, ...]] = {}
        for terms in self.sample.terms:
            if self.has_within:
                found |= categorical_levels([terms.inner], terms.own)
            found |= categorical_levels([terms.outer], terms.shared)
        return found

    @cached_property
    def tables(self) -> ParticipantRows:
        """Every participant at the mean of their study and group."""
        counts = self.sample.studies.counts.T.astype(float)
        y, k = counts[[0, 3]].ravel(), self.study_count
        margin, group = np.arange(2).repeat(k), np.tile(np.arange(k), 2)
        at_means = [np.zeros_like(means) for means in self.means]
        x, z = self._matrices(at_means, self.means, self._outer, self.spreads.block[group])
        names = tuple(column.name for column in self.columns)
        intercepts = [name + level for level in self.spreads.spreads.names for name in names[:2]]
        effects, levels = (*intercepts, *(c.name for c in self.slopes)), len(intercepts) // 2
        n = y + counts[[2, 1]].ravel()
        units = (*[1.0] * len(intercepts), *self.slopes.values()) if self.slopes else ()
        sizes, plain = (len(effects),), len(names) == 2
        terms = [column.term if self.slopes_apart else 0 for column in self.slopes]
        owners = pd.Series([*np.arange(levels).repeat(2).tolist(), *terms])
        blocks = tuple(pd.factorize(owners)[0].tolist())
        return ParticipantRows(
            y,
            n,
            margin,
            group,
            x,
            names,
            z,
            effects,
            sizes,
            None,
            plain,
            units,
            blocks=blocks,
            levels=levels,
        )

    @cached_property
    def rows(self) -> ParticipantRows:
        """For each margin: the participants, then the studies that have only a table."""
        if self.merged and not self.has_within:
            return self.tables
        people, tables, k = self.sample.people, self.tables, self.study_count
        only_tables = np.arange(len(people.labels), k)
        y, n, group, centred, complete = [], [], [], [], []
        for margin, (row, first) in enumerate(self._merging):
            here = people.margin == margin
            right = (people.positive == people.diseased)[here]
            y += [
                np.bincount(row, right * people.weights[here]),
                tables.y[margin * k + only_tables],
            ]
            n += [np.bincount(row, people.weights[here]), tables.n[margin * k + only_tables]]
            study = people.study[here][first]
            group.append(np.concatenate([study, only_tables]))
            deviations = self.coded[margin][first] - self.means[margin][study]
            centred.append(np.pad(deviations, ((0, len(only_tables)), (0, 0))))
            known = self.sample.terms[margin].complete[first]
            complete.append(np.pad(known, (0, len(only_tables))))
        means, outer = ([p[m][group[m]] for m in (0, 1)] for p in (self.means, self._outer))
        x, z = self._matrices(centred, means, outer, self.spreads.block[np.concatenate(group)])
        rows = replace(
            tables,
            y=np.concatenate(y),
            n=np.concatenate(n),
            margin=np.arange(2).repeat(list(map(len, group))),
            group=np.concatenate(group),
            x=x,
            z=z,
        )
        if not self.has_within or not self.has_incomplete:
            return rows
        cell, link = 2 * rows.group + rows.margin, LINKS[self.link]
        offset = selection_offsets(rows.y, rows.n, cell, np.concatenate(complete), link)
        return replace(rows, offset=offset)

    def row_of(self, margin: int) -> Array:
        """For each participant of a margin, their place among that margin's `rows`."""
        if self.rows is self.tables:
            return self.sample.people.study[self.sample.people.margin == margin]
        return self._merging[margin][0]

    def at(self, values: CovariateValues) -> Setting:
        chosen = covariate_values(
            dict(self.defaults) | self._spelt_out(values), self._settable, self.levels
        )
        one = {name: pd.Series([value]) for name, value in chosen.items()}
        here = np.ones(self.study_count, dtype=bool)
        centred, means, outer = [], [], []
        for margin, terms in enumerate(self.sample.terms):
            mean = np.array([[chosen[mean_name(c, margin)] for c in terms.inner.names[1:]]])
            means.append(mean)
            centred.append(terms.inner.matrix(one, 1)[:, 1:] - mean if self.has_within else mean)
            outer.append(terms.outer.matrix(one, 1))
            for name in terms.shared.keys() & self.levels.keys():
                here &= (terms.shared[name] == chosen[name]).to_numpy(dtype=bool)
        here |= not here.any()
        x, z = self._matrices(centred, means, outer, np.full(2, self.spreads.block_at(chosen)))
        df = self.study_count - self.study_means_count
        df, count = self.spreads.freedom(df, self.study_count, chosen)
        return Setting(chosen, x, z, here, count, df)

    def alike(self, values: Mapping[str, object], margin: int) -> Array:
        """Which of `rows` are in this margin and share these values of every category."""
        terms, rows = self.sample.terms[margin], self.rows
        found = rows.margin == margin
        for name in terms.shared.keys() & self.levels.keys() & values.keys():
            found &= (terms.shared[name] == values[name]).to_numpy(dtype=bool)[rows.group]
        for name in terms.own.keys() & self.levels.keys() & values.keys():
            same = terms.complete.copy()
            same[terms.complete] = (terms.own[name] == values[name]).to_numpy(dtype=bool)
            same = same[self._merging[margin][1]]
            where = np.flatnonzero(rows.margin == margin)
            found[where] &= np.pad(same, (0, len(where) - len(same)))
        return found

    def counts_alike(self, values: Mapping[str, object]) -> Array:
        """Each study's TP, FP, FN and TN among those who share these values of every category."""
        rows = self.rows
        (tp, fn), (tn, fp) = (
            [np.bincount(rows.group, here * c, self.study_count) for c in (rows.y, rows.n - rows.y)]
            for here in (self.alike(values, 0), self.alike(values, 1))
        )
        return np.column_stack([tp, fp, fn, tn])

    @cached_property
    def _outer(self) -> list[Array]:
        return [t.outer.matrix(t.shared, self.study_count) for t in self.sample.terms]

    @cached_property
    def _merging(self) -> list[tuple[Array, Array]]:
        """For each margin: the row that each participant joins, and one participant of each row."""
        people, found = self.sample.people, []
        for margin, coded in enumerate(self.coded):
            row = people.study[people.margin == margin] if self.merged else np.arange(len(coded))
            for values in [self.sample.terms[margin].complete, *coded.T]:
                codes, distinct = pd.factorize(values)
                row = pd.factorize(row * len(distinct) + codes)[0]
            first = np.empty(row.max() + 1, dtype=int)
            first[row] = np.arange(len(row))
            found.append((row, first))
        return found

    @cached_property
    def _settable(self) -> dict[str, pd.Series]:
        """What `at` takes, categories first. A number's default is the mean of its column."""
        own: dict[str, list[pd.Series]] = {}
        shared: dict[str, pd.Series] = {}
        weights: dict[str, list[Array]] = {}
        people, means = self.sample.people, {}
        for margin, terms in enumerate(self.sample.terms):
            for name, values in terms.own.items() if self.has_within else ():
                own.setdefault(name, []).append(values)
                sizes = people.weights[people.margin == margin][terms.complete]
                weights.setdefault(name, []).append(sizes)
            shared |= terms.shared
            known = self.has_means[margin]
            for column, by_study in zip(terms.inner.names[1:], self.means[margin].T, strict=True):
                means[mean_name(column, margin)] = pd.Series(by_study[known])
        found = shared | {name: pd.concat(parts) for name, parts in own.items()} | means
        counts = {name: np.concatenate(parts) for name, parts in weights.items()}
        # A column of one value spares each call a pass over every participant.
        return {name: found[name] for name in self.levels} | {
            name: pd.Series(
                [
                    np.average(found[name], weights=counts[name])
                    if name in counts
                    else found[name].mean()
                ]
            )
            for name in found
            if name not in self.levels
        }

    def _spelt_out(self, values: Mapping[str, object]) -> dict[str, object]:
        """`mean_age` sets the mean of both disease groups."""
        names, spelt = list(self._settable), {}
        for name, value in values.items():
            if matching(name, names):
                spelt[name] = value
                continue
            both = [n for n in names if key(n.rpartition("_")[0]) == key(name)]
            if not both and any(key(n).startswith(key(f"mean_{name}")) for n in names):
                raise InputError(
                    f'With effects="across", only the study means of {name} are in the model. '
                    f"Set {listing(n for n in names if key(name) in key(n))}."
                )
            spelt = dict.fromkeys(both or [name], value) | spelt
        return spelt

    def _matrices(
        self, centred: Sequence[Array], means: Sequence[Array], outer: Sequence[Array], block: Array
    ) -> tuple[Array, Array]:
        """The fixed and random designs, from each margin's three kinds of covariate."""
        sources = {"within": centred, "across": means, "study": outer}
        split = len(outer[0])
        x = np.zeros((split + len(outer[1]), len(self.columns)))
        for place, column in enumerate(self.columns):
            rows = slice(split, None) if column.margin else slice(split)
            x[rows, place] = sources[column.kind][column.margin][:, column.position]
        random = [0, 1, *map(self.columns.index, self.slopes)]
        return x, columns_by_level(x[:, random], 2, block, self.spreads.spreads.count)


def participant_design(
    sample: Sample,
    effects: str,
    slopes: Sequence[Sequence[str]] | None,
    link: str,
    source: tuple[Table, Studies | None],
    variance_by: ByCategory | StudySpreads,
) -> ParticipantDesign:
    """`slopes` names, for each margin, the covariates whose effect varies between studies.

    With None every effect does, and each term's slopes are independent of the other effects.
    """
    people, k = sample.people, len(sample.studies)
    width = sum(2 * len(t.inner.columns) + len(t.outer.columns) for t in sample.terms)
    if len(people.study) * (width - 4) > MOST_DESIGN_CELLS:
        raise InputError(
            f"{len(people):,} participants with {width - 4} coefficients are past the limit of "
            f"{MOST_DESIGN_CELLS:,} design cells. Use fewer covariates or levels."
        )
    prefixes = [part.prefix for part in Form.bivariate(link).parts]
    columns = [Column(m, "study", 0, "", prefix) for m, prefix in enumerate(prefixes)]
    coded, means, random, notes = [], [], {}, []
    for margin, (terms, prefix) in enumerate(zip(sample.terms, prefixes, strict=True)):
        everyone = people.study[people.margin == margin]
        study = everyone[terms.complete]
        x = terms.inner.matrix(terms.own, len(study))[:, 1:]
        weights = people.weights[people.margin == margin][terms.complete]
        sizes, mean = np.bincount(study, weights, k), np.zeros((k, x.shape[1]))
        present = sample.studies.counts[:, margin::2].any(axis=1)
        unknown = present & (sizes == 0) & (np.arange(k) < len(people.labels))
        varying = _slope_columns(sample, margin, slopes[margin]) if slopes else range(x.shape[1])
        for index, term in enumerate(terms.inner.names[1:]):
            # About the first value, so that a far origin costs no digits.
            origin = x[0, index]
            sums = np.bincount(study, weights * (x[:, index] - origin), k)
            mean[:, index] = origin + sums / sizes.clip(1)
            if sample.tables is not None and effects != "within":
                reported = reported_means(sample.tables, term, margin)
                mean[len(people.labels) :, index] = reported.fillna(origin)
            counted = present & ~unknown & ((sizes > 0) | (effects != "within"))
            mean[unknown, index] = mean[counted, index].mean()
            spread = (
                float(np.average((x[:, index] - mean[study, index]) ** 2, weights=weights)) ** 0.5
            )
            least = _FLAT * np.abs(x[:, index]).max()
            if effects != "across":
                if spread <= least:
                    raise FitError(
                        f"{term} does not vary within any study's {PEOPLE[margin]}, so it has no "
                        "within-study effect. Merge that level with another, or leave it out."
                    )
                columns.append(Column(margin, "within", index, term, f"{prefix}:within({term})"))
                if index in varying:
                    random[columns[-1]] = spread
            if effects != "within" and np.ptp(mean[present, index]) > least:
                columns.append(Column(margin, "across", index, term, f"{prefix}:across({term})"))
            elif effects != "within":
                notes.append(
                    f"The mean of {term} among the {PEOPLE[margin]} is the same in every study, "
                    f"so it has no across-study effect on {MARGINS[margin]}."
                )
        columns += [
            Column(margin, "study", index, term, f"{prefix}:{term}")
            for index, term in enumerate(terms.outer.names)
            if term
        ]
        coded.append(mean[everyone])
        coded[-1][terms.complete] = x
        means.append(mean)
    # The search expects sensitivity and specificity to alternate among the random effects.
    names = list(dict.fromkeys(column.term for column in random))
    place = {c: c.position if slopes else names.index(c.term) for c in random}
    random = {c: random[c] for c in sorted(random, key=lambda c: (place[c], c.margin))}
    pairs = (coded[0], coded[1]), (means[0], means[1])
    shared = {name: column for terms in sample.terms for name, column in terms.shared.items()}
    levels = categorical_levels([terms.outer for terms in sample.terms], shared)
    spreads = StudySpreads.chosen(variance_by, levels, shared, k)
    apart = not any(slopes or ())
    return ParticipantDesign(
        sample, effects, tuple(columns), random, *pairs, tuple(notes), source, link, apart, spreads
    )


def _slope_columns(sample: Sample, margin: int, names: Sequence[str]) -> list[int]:
    inner, found = sample.terms[margin].inner, []
    for name in names:
        places = [
            index
            for index, column in enumerate(inner.columns[1:])
            if matching(name, [":".join(factor.label for factor, _ in column)])
        ]
        if not places:
            raise InputError(
                f"A random slope needs a covariate that varies within studies, and {name!r} is "
                f"not one for {MARGINS[margin]}. Add it to covariates, or remove it from slopes."
            )
        found += places
    return found
