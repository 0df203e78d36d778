"""One rule on double counting, for the rows that each model pools, in any order."""

import numpy as np
import pandas as pd
import pytest

import pydta
from pydta import InputError, read

CELLS = ["TP", "FP", "FN", "TN"]
QUICK = {"covariance": "zero", "ci": "wald"}
ADULTS = np.array([[21, 3, 5, 60], [33, 8, 4, 70], [14, 1, 9, 52], [40, 9, 3, 66]])
CHILDREN = np.array([[12, 5, 6, 41], [9, 2, 7, 35], [27, 6, 8, 80], [11, 4, 2, 29]])
NAMES = ["Abel 2001", "Bell 2003", "Coe 2004", "Dunn 2009"]
STRATA = pd.concat(
    pd.DataFrame(counts, columns=CELLS).assign(study=NAMES, population=name)
    for name, counts in (("Whole", ADULTS + CHILDREN), ("Adults", ADULTS), ("Children", CHILDREN))
).reset_index(drop=True)
MODELS = {
    "bivariate": lambda data: pydta.bivariate(data, **QUICK),
    "adjusted": lambda data: pydta.bivariate(data, "~ population", pool=True, **QUICK),
    "reitsma": pydta.reitsma,
    "hsroc": pydta.hsroc,
    "univariate": lambda data: pydta.univariate(data, "dor"),
    "deeks": pydta.deeks,
    "review": pydta.review,
    "thresholds": lambda data: pydta.thresholds(data.assign(cutoff=5)),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_whole_beside_its_parts_is_refused(model, seed):
    with pytest.raises(InputError, match="count twice.*--where population=Whole"):
        MODELS[model](STRATA.sample(frac=1, random_state=seed))


def test_each_choice_keeps_all_its_rows():
    whole = pydta.review(STRATA, "population", **QUICK)
    assert whole.findings(0.1)["studies"].tolist() == [4, 4, 4]
    assert read(STRATA).where(population="Whole").counts.tolist() == (ADULTS + CHILDREN).tolist()
    assert len(pydta.bivariate(STRATA, where={"population!=": "Whole"}, **QUICK).studies) == 8
    assert len(pydta.bivariate(STRATA, assume={"totals": False}, **QUICK).studies) == 12


@pytest.mark.parametrize(
    "labels",
    [STRATA["study"] + " (" + STRATA["population"] + ")", [f"Study {i}" for i in range(12)]],
)
def test_labels_of_their_own_do_not_hide_the_sums(labels):
    with pytest.raises(InputError, match="count twice"):
        pydta.bivariate(STRATA.assign(study=labels), **QUICK)


def test_all_beside_one_subgroup_is_refused():
    rows = STRATA.head(5).replace("Whole", "All")
    with pytest.raises(InputError, match="'All' in column 'population'"):
        pydta.bivariate(rows, **QUICK)


@pytest.mark.parametrize("size", [3, 4])
def test_a_study_that_equals_two_others_is_kept(size):
    counts = [[11, 0, 0, 21], [14, 0, 0, 26], [25, 0, 0, 47], [18, 2, 3, 40]]
    frame = pd.DataFrame(counts, columns=CELLS).assign(study=NAMES).head(size)
    assert len(pydta.bivariate(frame, **QUICK).studies) == size


@pytest.mark.parametrize("label", ["合計", None])
def test_numbers_alone_delete_no_row(label):
    rows = STRATA[4:8].drop(columns="population").reset_index(drop=True)
    rows.loc[4] = [*ADULTS.sum(axis=0), label]
    assert len(read(rows)) == 5
    with pytest.raises(InputError, match=f"where={{'study!=': '{label or 'Row 5'}'}}"):
        pydta.bivariate(rows, **QUICK)
    assert len(pydta.bivariate(rows, where={"study!=": label or "Row 5"}, **QUICK).studies) == 4


def test_staging_and_frequency_tables_ask_too():
    cells = pydta.to_rows(STRATA[4:8][["study", *CELLS]]).value_counts().reset_index(name="n")
    margin = cells.groupby(["truth", "result"], as_index=False)["n"].sum().assign(study="Alle")
    for analysis in (pydta.to_tables, pydta.staging):
        with pytest.raises(InputError, match="count twice.*study!=Alle"):
            analysis(pd.concat([cells, margin]))
    both = pd.concat([cells, margin.assign(study="Total")])
    assert pydta.to_tables(both).counts.sum() == ADULTS.sum()
    assert pydta.read_staging(both).counts.sum() == ADULTS.sum()


CURVES = pydta.example("simulated_thresholds").to_frame()[["study", "threshold", *CELLS]]


def test_a_serial_number_is_not_a_study():
    rows = CURVES.rename(columns={"study": "Source"}).assign(ID=range(len(CURVES)))
    assert read(rows).labels == tuple(CURVES["study"])
    with pytest.raises(InputError, match="same participants.*--column study=Source"):
        pydta.thresholds(rows.rename(columns={"ID": "study"}))


@pytest.mark.parametrize("analysis", [pydta.thresholds, pydta.bivariate])
def test_rows_without_any_common_name_are_asked_about(analysis):
    with pytest.raises(InputError, match="seem to be the same participants"):
        analysis(CURVES.drop(columns="study"))
