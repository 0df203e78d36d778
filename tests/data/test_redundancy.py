"""What a file says twice is used to check it: totals, group sizes, rates and repeated studies."""

import numpy as np
import pandas as pd
import pytest

import pydta
from pydta import InputError, read
from pydta.data.studies import pooling_notes

CELLS = ["TP", "FP", "FN", "TN"]
COUNTS = [[42, 6, 8, 74], [30, 11, 3, 96], [55, 4, 17, 60], [18, 9, 6, 47], [64, 15, 5, 120]]
BASE = pd.DataFrame(COUNTS, columns=CELLS).assign(study=list("ABCDE"))
SIZES = BASE.assign(diseased=BASE.TP + BASE.FN, healthy=BASE.FP + BASE.TN)
RATES = SIZES.assign(
    sensitivity=(100 * BASE.TP / SIZES.diseased).round(1),
    specificity=(BASE.TN / SIZES.healthy).round(3),
)


def total(rows, label):
    return pd.DataFrame([rows[CELLS].sum()]).assign(study=label)


@pytest.mark.parametrize("label", ["All 5 studies", "Total n=5", "Gesamt"])
def test_a_total_that_adds_up_is_no_study(label):
    top, rest = BASE[:2], BASE[2:]
    for parts in (
        [BASE, total(BASE, label)],
        [total(BASE, label), BASE],
        [top, total(top, label), rest, total(rest, label), total(BASE, label)],
    ):
        studies = read(pd.concat(parts))
        assert studies.counts.tolist() == COUNTS
        assert "total of other rows" in studies.notes[0]


def test_the_margins_of_a_frequency_table_are_left_out():
    cells = pydta.to_rows(BASE).value_counts(sort=False).reset_index(name="n")
    margin = cells.groupby(["truth", "result"], as_index=False)["n"].sum().assign(study="All")
    assert pydta.to_tables(pd.concat([cells, margin])).counts.tolist() == COUNTS


@pytest.mark.parametrize("column", ["healthy", "sensitivity"])
def test_swapped_columns_contradict_totals_and_rates(column):
    frame = RATES[["study", *CELLS, column]]
    assert read(frame).counts.tolist() == COUNTS
    swapped = frame.rename(columns={"FP": "FN", "FN": "FP"})
    with pytest.raises(InputError, match=f"row 1, column '{column}'.*contradicts"):
        read(swapped)
    assert read(swapped, columns={column: None}).fp.tolist() == BASE.FN.tolist()


def test_another_sample_size_is_said():
    sizes = BASE[CELLS].sum(axis=1) + [0, 3, 0, 0, 0]
    assert read(BASE.assign(N=sizes)).notes == (
        "Column 'N' is not the sum of the counts in row 2.",
    )


def test_rates_become_counts_only_where_one_number_fits():
    rates = RATES.drop(columns=CELLS)
    assert read(rates).counts.tolist() == COUNTS
    printed = rates.assign(sensitivity=[f"{rate}% (70 to 99)" for rate in rates.sensitivity])
    assert read(printed).counts.tolist() == COUNTS
    with pytest.raises(InputError, match="row 1, column 'sensitivity'.*no whole number out of 50"):
        read(rates.replace(84.0, 85.1))
    coarse = rates.assign(specificity=rates.specificity.round(1))
    with pytest.raises(InputError, match="row 1, column 'specificity'.*each of 68 to 76"):
        read(coarse)
    assert read(coarse, rounding="nearest").tn[0] == 72


def test_fractional_counts_are_rounded_on_request_and_recorded():
    frame = BASE.assign(TP=BASE.TP + [0.2, -0.4, 0, 0, 0])
    with pytest.raises(InputError, match="rounding='nearest'"):
        read(frame)
    studies = read(frame, rounding="nearest")
    assert studies.counts.tolist() == COUNTS
    assert studies.notes == ("In column 'TP', rounded 42.2 to 42 (row 1), 29.6 to 30 (row 2).",)


@pytest.mark.parametrize("names", [list("ABCDE"), [f"{c}son 2011" for c in "ABCDE"]])
def test_a_serial_number_does_not_hide_repeated_studies(names):
    second = BASE.assign(TP=BASE.TP - 2, FN=BASE.FN + 2, algo="y")
    both = pd.concat([BASE.assign(algo="x"), second]).drop(columns="study")
    with pytest.raises(InputError, match="column 'algo' varies"):
        pooling_notes(read(both.assign(id=np.arange(10), s=names * 2)))


def test_the_refusal_names_the_column_of_tests():
    both = pd.concat([BASE.assign(Index="Kit A"), BASE.assign(Index="Kit B")])
    with pytest.raises(InputError, match="column 'Index' varies"):
        pooling_notes(read(both.assign(sample_prev=np.linspace(0.1, 0.5, 10))))


def test_different_thresholds_in_different_studies_are_said():
    frame = BASE.assign(cutoff=[5, 5, 10, 10, 10])
    note = "Rows that differ in 'cutoff' are pooled: '5', '10'."
    assert note in str(pydta.reitsma(frame, ci="wald").summary())
    assert pooling_notes(read(frame), explained=["cutoff"]) == ()
    curve = pydta.thresholds(frame.assign(cutoff=[7, 6, 12, 9, 5]), ci="wald", prespecified=True)
    assert not [note for note in curve.notes if "are pooled" in note]


def test_a_review_that_cannot_be_read_keeps_its_row():
    fits = pydta.fit_many([BASE[CELLS] * 0, BASE], nagq=1, ci="wald")
    assert "not all zero" in fits["error"][0] and fits["converged"].tolist() == [False, True]
