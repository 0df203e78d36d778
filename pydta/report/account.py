"""The account of a file, as a section of a report."""

import re
from collections.abc import Iterable

import pandas as pd

from pydta.data.account import LEFT_OUT, NOT_CHOSEN, NOT_USED, UNUSED, Account
from pydta.data.names import abridged
from pydta.data.rules import RULES
from pydta.data.table import IN_MEMORY
from pydta.document.blocks import Block, Bullets, Section, Table

_MOST_LISTED = 30
_NEGATED = re.compile(r"^not (?:\((.*)\)|(.* [!<>=≤≥]+ .*))$")
_HEADINGS = {"why": "Reason", "non_evaluable": "Non-evaluable"}


def account_sections(accounts: Iterable[Account]) -> list[Section]:
    blocks = [block for account in accounts for block in account_blocks(account, _MOST_LISTED)]
    return [Section("Account of the data", blocks, appendix=True)] if blocks else []


def account_blocks(account: Account, most: int | None = None) -> list[Block]:
    """Rows, then columns. With `most`, alike columns share a line and long lists are cut."""
    totals = account.totals
    whole = {"status": "in all", "why": ""} | totals.iloc[:, 2:].sum().to_dict()
    totals.loc[len(totals)] = pd.Series(whole)
    repeats = account.by_study and account.rows["study"].duplicated().any()
    note = "A participant counts once in each row, and a study may have several." * bool(repeats)
    if most is not None:
        totals = _for_readers(totals)
    source = f" Source: {account.source}." * (account.source != IN_MEMORY)
    blocks: list[Block] = [_table(totals, f"What became of the rows.{source}", note)]
    if account.totals["status"].eq(LEFT_OUT).any():
        blocks.append(_left_out(account, most))
    columns = account.columns
    if most is not None:
        plain = columns["role"] != NOT_USED
        columns.loc[plain, "why"] = columns["why"][plain].str.split(", for the").str[0]
        columns.loc[columns["why"] == UNUSED.why, "why"] = ""
        alike = columns.groupby(["role", "why"], sort=False, as_index=False)
        columns = alike.agg(lambda names: abridged(list(names), most))[["column", "role", "why"]]
    blocks.append(_table(columns, f"The role of each column{' in the fit' * (most is not None)}."))
    switched = [
        f"{'Assumed' if on else 'Not assumed'}: {RULES[rule]}."
        for rule, on in account.assume.items()
    ]
    remarks = [*switched, *account.remarks]
    if most is not None:
        remarks = [
            text if len(text) < 20 * most else f"{text[: 20 * most]} ..." for text in remarks
        ]
    return [*blocks, Bullets(remarks[:most])] if remarks else blocks


def _for_readers(totals: pd.DataFrame) -> pd.DataFrame:
    """A choice is stated and not negated, since "not test != US" is a puzzle."""
    why, unchosen = totals["why"], totals["status"] == NOT_CHOSEN
    stated = why.map(lambda text: _NEGATED.sub(r"the choice was \1\2", text))
    return (
        totals.assign(why=stated.where(unchosen, why)) if why.any() else totals.drop(columns="why")
    )


def _left_out(account: Account, most: int | None) -> Table:
    rows = account.rows
    rows = rows[rows["status"] == LEFT_OUT].drop(columns="status")
    # A table of participants may lack a value in thousands of rows.
    shown = rows.head(most or (None if account.by_study else _MOST_LISTED) or len(rows))
    cut = f" The first {len(shown)} of {len(rows):,}." if len(shown) < len(rows) else ""
    return _table(shown, f"The rows that were left out.{cut}")


def _table(frame: pd.DataFrame, caption: str, note: str = "") -> Table:
    numbers = {name: frame[name].map("{:,}".format) for name in frame.select_dtypes("number")}
    texts = frame.assign(**numbers).astype(object)
    headed = texts.rename(columns=lambda name: _HEADINGS.get(name, name.title()))
    return Table(headed, caption, note=note)
