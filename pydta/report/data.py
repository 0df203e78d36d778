"""The sentences of a methods section that say which data were analysed."""

import re
from collections.abc import Callable

from pydta.data.account import ANALYSED, LEFT_OUT, NOT_CHOSEN, Account
from pydta.data.cells import as_text
from pydta.data.groups import heading_of, natural_levels
from pydta.data.studies import Studies
from pydta.document.lists import in_words
from pydta.report.words import SIGNS, counted, within_sentence

# Each "or" of a list but its last.
_MANY_OPTIONS = re.compile(r" or (?=(?:(?! and ).)* or )")
_MOST_THRESHOLDS = 8
_FROM_RATES = re.compile(r"Worked out (TP|TN) from .*: the (one|nearest) whole number")
_RATES = {"TP": "sensitivity", "TN": "specificity"}


def data_text(
    studies: Studies, account: Account | None, heading: Callable[[str], str] = heading_of
) -> str:
    """Which rows of the `account` were chosen or left out, and how the counts were found."""
    return " ".join([*_selection(account or studies.account, heading), *_counts(studies)])


def threshold_text(studies: Studies, threshold: str | None) -> str:
    """The thresholds that one summary pools."""
    if threshold is None:
        return ""
    found, column = [], studies.column(threshold)
    if len(values := list(map(as_text, natural_levels(column)))) == 1:
        found.append(f"The threshold was {values[0]}.")
    elif values:
        listed = f" ({', '.join(values)})" if len(values) <= _MOST_THRESHOLDS else ""
        found.append(f"The studies used {len(values)} different thresholds{listed}.")
    if missing := int(column.isna().sum()):
        found.append(f"The threshold was not stated for {missing:,} of {len(column):,} tables.")
    return " ".join(found)


def _selection(account: Account, heading: Callable[[str], str]) -> list[str]:
    totals = account.totals
    by_status = dict(iter(totals.groupby("status")))
    if by_status.keys() <= {ANALYSED}:
        return []
    unit = "tables that were extracted" if account.by_study else "rows of the data"
    kept = by_status[ANALYSED]["rows"].sum()
    found = [f"Of the {totals['rows'].sum():,} {unit}, we analysed {kept:,}."]
    conditions = []
    for why in by_status[NOT_CHOSEN]["why"] if NOT_CHOSEN in by_status else ():
        said = why[5:-1] if why.startswith("not (") else why.removeprefix("not ")
        words = said
        for name in account.columns["column"]:
            for sign, verb in SIGNS.items():
                start = rf"(^| and ){re.escape(f'{name} {sign} ')}"
                own = f"{within_sentence(heading(name))} {verb} "
                words = re.sub(start, lambda match, own=own: match[1] + own, words)  # type: ignore[misc]
        conditions += [_MANY_OPTIONS.sub(", ", words)] * (words != said)
    if conditions:
        found.append(f"We selected those in which {', and '.join(conditions)}.")
    if LEFT_OUT in by_status:
        lost = by_status[LEFT_OUT][["rows", "why"]].itertuples(index=False)
        unit = "table" if account.by_study else "row"
        reasons = [f"{counted(count, unit)} for {why}" for count, why in lost]
        found.append(f"We left out {in_words(reasons)}.")
    return found


def _counts(studies: Studies) -> list[str]:
    remarks = (*studies.account.remarks, *studies.notes)
    matches = [match for text in remarks if (match := _FROM_RATES.match(text))]
    found = []
    if matches:
        rates = in_words(dict.fromkeys(_RATES[match[1]] for match in matches))
        how = "the nearest whole number"
        if matches[0][2] == "one":
            how = "the only whole number that gives the reported figure"
        found.append(
            f"Counts were worked back from each study's reported {rates} and its numbers of "
            f"participants, each as {how}."
        )
    if any(re.match(r"In column .*, rounded \d", text) for text in remarks):
        found.append("Fractional counts were rounded to the nearest whole number.")
    return found
