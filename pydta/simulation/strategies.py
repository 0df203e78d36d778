"""Hypothesis strategies that draw diagnostic accuracy data, for testing your own code.

>>> from hypothesis import given
>>> @given(reviews())
... def test_counts_are_not_negative(studies):
...     assert (studies.counts >= 0).all()
"""

import pandas as pd
from hypothesis import strategies as st

from pydta.data.participants import to_rows
from pydta.data.studies import Studies

Cells = tuple[int, int, int, int]


@st.composite
def tables(draw: st.DrawFn, max_size: int = 200, zeros: bool = True) -> Cells:
    """One study's TP, FP, FN and TN, with at most `max_size` people a group, and at least 2."""
    least = 0 if zeros else 1
    diseased, healthy = (draw(st.integers(2, max_size)) for _ in range(2))
    fn, fp = (draw(st.integers(least, size - least)) for size in (diseased, healthy))
    return diseased - fn, fp, fn, healthy - fp


@st.composite
def reviews(
    draw: st.DrawFn,
    min_studies: int = 3,
    max_studies: int = 12,
    max_size: int = 200,
    zeros: bool = True,
) -> Studies:
    """A review that the bivariate model can fit: its first study has no zero cell."""
    others = st.lists(tables(max_size, zeros), min_size=min_studies - 1, max_size=max_studies - 1)
    cells = [draw(tables(max_size, zeros=False)), *draw(others)]
    return Studies.from_counts(*zip(*cells, strict=True))


@st.composite
def participants(draw: st.DrawFn, max_studies: int = 6, max_size: int = 20) -> pd.DataFrame:
    """The columns study, truth, result and age, one row a participant, in any order."""
    rows = to_rows(draw(reviews(max_studies=max_studies, max_size=max_size)))
    random = draw(st.randoms(use_true_random=True))
    rows["age"] = [random.randint(18, 90) for _ in range(len(rows))]
    return rows.take(random.sample(range(len(rows)), len(rows))).reset_index(drop=True)


@st.composite
def staging_cells(
    draw: st.DrawFn, max_studies: int = 8, max_stages: int = 4, max_count: int = 30
) -> pd.DataFrame:
    """The columns study, truth, result and n. The first study and the diagonal have no zero."""
    stages = [f"T{number + 1}" for number in range(draw(st.integers(2, max_stages)))]
    cells = [
        (
            f"Study {study + 1}",
            truth,
            result,
            draw(st.integers(int(study == 0 or truth == result), max_count)),
        )
        for study in range(draw(st.integers(3, max_studies)))
        for truth in stages
        for result in stages
    ]
    return pd.DataFrame(cells, columns=["study", "truth", "result", "n"])
