"""A whole review in one call."""

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pydta.arrays import Array
from pydta.choices import Settings
from pydta.data.account import NOT_USED, Role
from pydta.data.groups import masks_of
from pydta.data.model_frame import model_frame, table_of_studies
from pydta.data.quadas import BIAS, HIGH
from pydta.data.reading import READING_OPTIONS, Data, to_read
from pydta.data.studies import Studies, as_studies, threshold_of
from pydta.data.table import Table, rows_meeting, split_condition
from pydta.errors import InputError, check_choice
from pydta.measures.clinical import checked_prevalences
from pydta.models.accuracy.quadas import judgements, odd_judgements, quadas_columns
from pydta.models.registry import fitter_named
from pydta.models.reviews import splits
from pydta.models.reviews.analysis import analyse
from pydta.models.reviews.result import Group, Review
from pydta.models.specification import check_shared_options
from pydta.progress import progress_bar

MODELS = ("bivariate", "reitsma", "hsroc")
MOST_GROUPS = 500
HIGH_RISK = "high risk of bias"
_OF_ONE_FIT = ("data", "reading", "mods", "paired", "pairing", "variance_by", "direct")
Columns = str | Sequence[str]


def review(
    data: Data,
    by: Columns = (),
    *,
    subgroups: Columns = (),
    without: Mapping[str, object] | None = None,
    prevalence: ArrayLike | None = None,
    threshold: str | None = None,
    quadas: Mapping[str, str] | None = None,
    model: Literal["bivariate", "reitsma", "hsroc"] = "bivariate",
    **options: object,
) -> Review:
    """Fit every group of a review, each with the fullest model that it can bear.

    Two studies, or more that the model cannot fit, have sensitivity and specificity without
    their correlation. One study has its exact limits.

    Parameters:
        data: Studies, a DataFrame with TP, FP, FN and TN, or the path of a file.
        by: The columns whose values make the groups, such as ["test", "age_group"].
        subgroups: Columns to compare within each group, by meta-regression.
        without: One sensitivity analysis for each entry, which names rows as `where` does:
            {"design": "case-control", "year<": 2000}. If the data have QUADAS judgements, another
            leaves out the studies at high risk of bias in any domain.
        prevalence: One or more, for the findings per 1000. By default, the studies' median.
        threshold: The column that states each row's threshold. By default, the one that is so
            named.
        quadas: Maps QUADAS domains to columns, as in {"rob_PS": "D1"}, if their names do not say.
            Only these are then used.
        model, options: The model of each group with its options, such as `level`, and those of
            `pydta.read`.

    Returns:
        Every group's fit, and the review's tables.

    >>> import pydta
    >>> whole = pydta.review(pydta.example("coeliac").where(test=["IgA-DGP", "IgG-EMA"]), "test")
    >>> whole.findings(0.01)[["test", "studies", "model"]].values.tolist()
    [['IgA-DGP', 6, 'Bivariate binomial'], ['IgG-EMA', 1, 'One study, exact limits']]
    """
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    studies = as_studies(to_read(data, reading))
    fitting = _model_options(model, options)
    by, subgroups = _columns(studies, by), _columns(studies, subgroups)
    for name in set(by) & set(subgroups):
        raise InputError(f"{name} makes the groups, so it cannot also make subgroups of them.")
    if not isinstance(without, Mapping | None):
        raise InputError(f"without must be like {{'design': 'case-control'}}; got {without!r}.")
    if threshold is None:
        threshold = threshold_of(studies)
    settings = {
        "model": "review",
        "by": by,
        "subgroups": subgroups,
        "without": without,
        "prevalence": None if prevalence is None else checked_prevalences(prevalence),
        "threshold": threshold and _columns(studies, threshold)[0],
        "quadas": quadas,
        "each": fitting,
    }
    studies = _one_spelling(studies, [*by, *subgroups])
    studies = _accounted(studies, settings)
    left_out, masks = _left_out(studies, without, quadas), _group_masks(studies, by)
    doubtful = _risk_in_doubt(studies, quadas)
    groups = []
    with progress_bar("Fitting", "group", len(masks)) as bar:
        for values, mask in masks:
            own = {name: rows[mask] for name, rows in left_out.items()}
            if (doubtful & mask).any():
                del own[HIGH_RISK]
            groups.append(_group(values, studies.take(mask), subgroups, own, fitting))
            bar.update()
    if doubtful.any():
        studies = studies.with_notes(
            "Until those are corrected, their groups have no analysis without high risk of bias."
        )
    return Review(studies, tuple(groups), settings)


def _group(
    values: Mapping[str, object],
    studies: Studies,
    columns: Sequence[str],
    left_out: Mapping[str, Array],
    options: Mapping[str, object],
) -> Group:
    try:
        main = analyse(studies, options)
    except InputError as error:
        hint = " In a review, add that column to by." if "studies repeat" in str(error) else ""
        raise InputError(f"{error}{hint}") from error
    by_column = {name: splits.subgroups(studies, name, options) for name in columns}
    by_rule = {name: splits.leaving_out(studies, mask, options) for name, mask in left_out.items()}
    found = ({name: each for name, each in kind.items() if each} for kind in (by_column, by_rule))
    group = Group(values, main, *found)
    main.rates()  # The intervals are found now, while the progress bar shows.
    return group


def _model_options(model: str, given: Mapping[str, object]) -> dict[str, Any]:
    check_choice("model", model, MODELS)
    parameters = signature(fitter_named(model)).parameters
    defaults = {name: each.default for name, each in parameters.items() if name not in _OF_ONE_FIT}
    for name in sorted(given.keys() - defaults.keys()):
        raise InputError(
            f"{name} does not apply to a review with the {model} model. For covariates give "
            f'subgroups; to compare tests, call pydta.{model}(data, "~ test", paired="study").'
        )
    check_shared_options(given)
    needed: dict[str, object] = {
        name: defaults[name] for name in ("level", "covariance") if name in defaults
    }
    return {"model": model, **needed, **given}


def _columns(studies: Studies, names: Columns) -> list[str]:
    listed = [names] if isinstance(names, str) else names or ()
    return list(dict.fromkeys(str(studies.column(name).name) for name in listed))


def _one_spelling(studies: Studies, names: Sequence[str]) -> Studies:
    """The studies, in which "CT" and "ct " have become one value, as they do in a model."""
    names = [name for name in names if name in studies.covariates]
    table = table_of_studies(
        {n: studies.column(n) for n in names},
        studies.labels,
        studies.source,
        assume=studies.account.assume,
    )
    columns, notes = model_frame(table, [], names)
    for name, values in columns.items():
        studies = studies.with_column(name, values)
    return studies.with_notes(*notes)


def _accounted(studies: Studies, settings: Settings) -> Studies:
    """With the role of each column that the call names, and a note of any odd judgement."""
    domains, mapping = quadas_columns(studies, settings["quadas"]), settings["quadas"] or {}
    named = (str(studies.column(name).name) for name in mapping.values())
    roles = {name: Role(": ".join(domains[name]).casefold(), "named in the call") for name in named}
    unused = Role(NOT_USED, "quadas names other columns", bool(mapping))
    roles = dict.fromkeys(quadas_columns(studies).keys() - domains.keys(), unused) | roles
    studies = studies.with_account(studies.account.with_roles(roles))
    left_out = [split_condition(key, studies.covariates)[0] for key in settings["without"] or {}]
    for role, names in (
        ("makes the groups", settings["by"]),
        ("subgroups", settings["subgroups"]),
        ("threshold", list(filter(None, [settings["threshold"]]))),
        ("sensitivity analysis", _columns(studies, left_out)),
    ):
        studies = studies.using(names, role)
    return studies.with_notes(*odd_judgements(studies, settings["quadas"]))


def _risk_in_doubt(studies: Studies, quadas: Mapping[str, str] | None) -> Array:
    """The rows that are at high risk of bias only if a word that is no judgement means high."""
    if not any(domain.aspect == BIAS for domain in quadas_columns(studies, quadas).values()):
        return np.zeros(len(studies), dtype=bool)
    surely, perhaps = (judgements(studies, quadas, odd)[BIAS] == HIGH for odd in ("", HIGH))
    return (perhaps.any(axis=1) & ~surely.any(axis=1)).to_numpy()


def _group_masks(studies: Studies, by: Sequence[str]) -> list[tuple[dict[str, Any], Array]]:
    found: list[tuple[dict[str, object], Array]] = [({}, np.ones(len(studies), dtype=bool))]
    columns = {name: studies.column(name) for name in by}
    if by and (count := len(pd.DataFrame(columns).drop_duplicates())) > MOST_GROUPS:
        raise InputError(
            f"{' and '.join(by)} would make {count:,} groups, and a review takes {MOST_GROUPS} at "
            "most. Choose columns with fewer values, or use pydta.fit_many."
        )
    for name, column in columns.items():
        masks = masks_of(column).items()
        pairs = (({**values, name: level}, a & b) for values, a in found for level, b in masks)
        found = [(values, mask) for values, mask in pairs if mask.any()]
    return found


def _left_out(studies: Studies, without: Any, quadas: Any) -> dict[str, Array]:
    """The rows that each sensitivity analysis leaves out, under its name."""
    found = {}
    if any(aspect == BIAS for aspect, _ in quadas_columns(studies, quadas).values()):
        high = judgements(studies, quadas)[BIAS] == HIGH
        found[HIGH_RISK] = high.to_numpy().any(axis=1)
    table = Table.from_frame(studies.to_frame(), studies.source)
    for key, values in (without or {}).items():
        mask, said = rows_meeting(table, {key: values})
        found[said] = mask
    return found
