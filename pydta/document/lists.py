"""Lists within sentences."""

from collections.abc import Iterable


def in_words(items: Iterable[str]) -> str:
    """A list within a sentence, with semicolons if an item has a comma.

    >>> in_words("ABC"), in_words(["CT, adults", "MRI"])
    ('A, B and C', 'CT, adults; and MRI')
    """
    *first, last = items
    if not first:
        return last
    if any("," in item for item in (*first, last)):
        return "; ".join([*first, f"and {last}"])
    return f"{', '.join(first)} and {last}"
