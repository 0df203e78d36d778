"""Hypothesis strategies that draw diagnostic accuracy data, for testing your own code.

>>> from hypothesis import given
>>> @given(reviews())
... def test_counts_are_not_negative(studies):
...     assert (studies.counts >= 0).all()
"""

from hypothesis import strategies as st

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
    return Studies.from_counts(*zip(*cells, strict=True))  # type: ignore[arg-type]
