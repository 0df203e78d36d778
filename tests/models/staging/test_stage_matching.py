import numpy as np
import pandas as pd
import pytest

import pydta
from pydta import InputError, read_staging

EUS = pydta.example("eus")[["study", "truth", "result", "n"]]


def relabelled(**axes):
    cells = EUS.replace(axes)
    return cells.groupby(["study", "truth", "result"], as_index=False, sort=False)["n"].sum()


@pytest.mark.parametrize("axis", ["result", "truth"])
@pytest.mark.parametrize("label", ["T1-2", "T1/T2", "≤T2", "<T3", "T1 or T2"])
def test_merged_stages_keep_the_cuts_that_they_do_not_straddle(axis, label):
    cells = relabelled(**{axis: {"T1": label, "T2": label}})
    fit = pydta.staging(cells, covariance="zero", ci="wald")
    early = EUS[EUS.truth < "T3"]
    pooled = early.n[early.result < "T3"].sum() / early.n.sum()
    assert fit.dichotomize("T3").specificity.estimate == pytest.approx(pooled, abs=1e-5)
    with pytest.raises(InputError, match="both sides" if axis == "result" else "no true stage"):
        fit.dichotomize("T2")


def test_sub_stages_are_correct_for_their_stage():
    scale = read_staging(relabelled(result={"T3": "T3a", "T4": "T3b"}, truth={"T4": "T3"})).scale
    assert scale.side[:, 2].tolist() == [-1, -1, 0, 0]


def test_stages_that_some_studies_merge_are_merged_in_all():
    merged = relabelled(result={"T1": "T1-2", "T2": "T1-2"})
    first = EUS.study[0]
    mixed = pd.concat([EUS[EUS.study == first], merged[merged.study != first]])
    np.testing.assert_array_equal(read_staging(mixed).counts, read_staging(merged).counts)


def test_offset_codes_must_be_mapped():
    stages = ["T1", "T2", "T3", "T4"]
    codes = [dict(zip(stages, digits, strict=True)) for digits in ("0123", "1234")]
    cells = relabelled(truth=codes[0], result=codes[1])
    with pytest.raises(InputError, match='how they correspond.*--results "1=0,2=1,3=2,4=3"'):
        read_staging(cells)
    for results in ({1: 0, 2: 1, 3: 2, 4: 3}, [1, 2, 3, 4]):
        tables = read_staging(cells, results=results)
        np.testing.assert_array_equal(tables.counts, read_staging(EUS).counts)
        np.testing.assert_array_equal(tables.scale.side, read_staging(EUS).scale.side)


def test_a_result_with_no_plain_meaning_is_refused():
    cells = relabelled(result={"T1": "confined", "T2": "confined"})
    with pytest.raises(InputError, match="'confined' is no true stage.*results="):
        read_staging(cells)
    assert read_staging(cells, results={"confined": "T1-2"}).scale.side[0].tolist() == [
        0,
        0,
        -1,
        -1,
    ]
    across = relabelled(truth={"T1": "T1-2", "T2": "T1-2"}, result={"T2": "T2-3", "T3": "T2-3"})
    with pytest.raises(InputError, match="'T2-3' is partly in"):
        read_staging(across)
