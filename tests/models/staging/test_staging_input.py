import io

import numpy as np
import pandas as pd
import pytest

from pydta import InputError
from pydta.data.stages import natural_order
from pydta.models.staging.data import read_staging

STAGES = ("T1", "T2", "T3", "T4")


def wide(cells, levels=("truth", "result")):
    return cells.pivot(index="study", columns=list(levels), values="n").loc[cells.study.unique()]


def flat(cells, form):
    frame = wide(cells)
    return frame.set_axis([form.format(*pair) for pair in frame.columns], axis=1)


def people(cells):
    return cells.loc[cells.index.repeat(cells.n)].drop(columns="n")


def appendix(cells):
    upper = "Study," + "".join(f"{stage} by Reference Standard,,,," for stage in STAGES)[:-1]
    lower = "EUS," + ",".join(STAGES * 4)
    return f"Appendix 3\n{upper}\n{lower}\n" + wide(cells).to_csv(header=False)


FORMS = {
    "participants": people,
    "no zero rows": lambda d: d[d.n > 0],
    "usual names": lambda d: d.set_axis(["Author", "True stage", "Test result", "Count"], axis=1),
    "two levels": wide,
    "two levels, result above": lambda d: wide(d, ("result", "truth")),
    "joined names": lambda d: flat(d, "{}_{}"),
    "joined names with roles": lambda d: flat(d, "test {1} / true {0}"),
    "a row a result": lambda d: d.pivot_table("n", ["study", "result"], "truth", sort=False),
    "a row a true stage": lambda d: d.pivot_table("n", ["study", "truth"], "result", sort=False),
}


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_layout_gives_the_same_tables(eus, form, saved, tmp_path):
    data = FORMS[form](eus)
    if saved:
        data.to_csv(path := tmp_path / "cells.csv", sep=";", index=data.index.names[0] is not None)
        data = path
    tables, expected = read_staging(data), read_staging(eus)
    assert tables.scale.stages == tables.scale.results == STAGES
    assert tables.labels == expected.labels
    np.testing.assert_array_equal(tables.counts, expected.counts)


def test_the_appendix_and_an_array(eus, tmp_path):
    counts = read_staging(eus).counts
    assert counts[0].tolist() == [[19, 1, 0, 0], [3, 17, 0, 0], [0, 8, 67, 0], [0, 0, 0, 2]]
    (path := tmp_path / "appendix.csv").write_text(appendix(eus))
    np.testing.assert_array_equal(read_staging(path).counts, counts)
    np.testing.assert_array_equal(read_staging(counts.tolist()).counts, counts)


def test_numbered_columns_must_say_what_comes_first(eus):
    numbered = eus.assign(truth=eus.truth.str[1], result=eus.result.str[1])
    data = flat(numbered, "n{1}{0}")
    with pytest.raises(InputError, match="first="):
        read_staging(data)
    assert (read_staging(data, first="result").counts == read_staging(eus).counts).all()


@pytest.mark.parametrize(
    "order",
    [
        ["T2", "T9", "T10"],
        ["T0", "Ta", "Tis", "T1", "T1a", "T1b", "T2"],
        ["I", "IIA", "IIB", "III", "IV"],
        ["Dukes A", "Dukes B", "Dukes C"],
        ["low", "moderate", "high"],
        ["no DVT", "DVT"],
        ["healthy", "diseased"],
    ],
)
def test_names_give_the_order(order):
    assert natural_order(order[::-1]) == natural_order(sorted(order)) == order


def test_other_names_keep_the_users_order(eus):
    words = dict(zip(STAGES, ["mucosa", "muscle", "fat", "organ"], strict=True))
    named = eus.replace(words)
    assert read_staging(named).scale.stages == tuple(words.values())
    shuffled = named.sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="stages="):
        read_staging(shuffled)
    kind = pd.CategoricalDtype(list(words.values()), ordered=True)
    for tables in (
        read_staging(shuffled, stages=list(words.values())),
        read_staging(shuffled.astype({"truth": kind})),
    ):
        assert (tables.counts.sum(axis=0) == read_staging(eus).counts.sum(axis=0)).all()


def test_results_are_matched_by_meaning_not_position(eus):
    prefixed = eus.assign(truth="p" + eus.truth, result="u" + eus.result)
    scale = read_staging(prefixed[prefixed.truth != "pT1"]).scale
    assert scale.side.tolist() == [[-1, -1, -1], [0, -1, -1], [1, 0, -1], [1, 1, 0]]
    text = "study,truth,result,n\nA,diseased,positive,9\n"
    text += "A,healthy,non-evaluable,1\nA,healthy,negative,5"
    scale = read_staging(pd.read_csv(io.StringIO(text))).scale
    assert scale.results == ("negative", "positive", "non-evaluable")
    np.testing.assert_array_equal(scale.side, [[0, -1], [1, 0], [np.nan, np.nan]])


def test_a_total_is_left_out_with_a_note(eus):
    total = eus.groupby(["truth", "result"], as_index=False).n.sum().assign(study="Total")
    tables = read_staging(pd.concat([eus, total]))
    assert len(tables) == 26
    assert "Total" in tables.notes[-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(n=d.n.mask(d.index == 4, -1)), "row 5, column 'n'.*negative"),
        (lambda d: d.assign(n=d.n.mask(d.index == 4)), "row 5, column 'n'.*Write 0"),
        (lambda d: d.assign(truth=d.truth.mask(d.index == 4)), "row 5, column 'truth'"),
        (lambda d: d.rename(columns={"n": "seen"}), "look like counts.*'seen'"),
        (lambda d: d.rename(columns={"truth": "x"}), "no column for the truth"),
        (lambda d: pd.concat([d, d.head(1)]), "row 417 repeats a cell"),
        (lambda d: pd.concat([d.assign(test="EUS"), d.assign(test="MRI")]), "'test' varies"),
        (lambda d: people(d).assign(N=lambda p: np.arange(len(p)) % 3), "count=False"),
        (lambda d: d[d.truth == "T1"], "2 to 20 true stages"),
        (lambda d: d.assign(truth=np.arange(len(d))), "2 to 20 true stages"),
        (lambda d: d.replace({"result": {"T4": "Sum"}}), "is a total"),
        (lambda d: flat(d, "{}_{}").rename(columns={"T2_T3": "T2_?"}), "0 columns.*T2.*T3"),
        (lambda d: np.ones((3, 4)), "shaped"),
        (lambda d: np.full((3, 2, 2), 0.5), r"\[0, 0, 0\]"),
        (lambda d: np.ones((1001, 2, 2)), "1,000 studies"),
        (
            lambda d: d.assign(study=d.study.mask(d.index == 4, "Herzg")),
            "row 5.*'Herzog 1993' lacks",
        ),
        (lambda d: d.head(0), "no rows"),
    ],
)
def test_bad_input_names_its_cause(eus, change, message):
    with pytest.raises(InputError, match=message):
        read_staging(change(eus))
