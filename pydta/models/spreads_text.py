"""What a methods paragraph says of levels that may differ in spread."""

from pydta.data.formula.terms import level_name
from pydta.data.groups import heading_of
from pydta.document.lists import in_words
from pydta.models.spreads import Spreads, StudySpreads
from pydta.report.words import within_sentence


def categories_text(spreads: Spreads) -> str:
    return " by ".join(within_sentence(heading_of(name)) for name in spreads.columns)


def spreads_text(found: StudySpreads, effects: str) -> str:
    """With a space after it, if there is anything to say."""
    spreads, sentences = found.spreads, []
    if spreads.count > 1:
        sentences.append(
            f"The levels of {categories_text(spreads)} had separate between-study covariances of "
            f"the {effects}. "
        )
        shared = (cells for cells in spreads.members if cells[1:])
        for cells in shared:
            few = in_words(" with ".join(map(level_name, cell)) for cell in cells)
            sentences.append(f"The levels {few} shared one, since some had too few studies. ")
    if (found.df < len(found.level)).any():
        sentences.append(
            f"Degrees of freedom were those of each level of {categories_text(spreads)}. "
        )
    return "".join(sentences)
