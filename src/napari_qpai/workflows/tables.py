"""Tables as CSV files that spreadsheets open safely."""

import re
from pathlib import Path

import pandas as pd

from napari_qpai.core.files import atomic_path

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def table_text(table: pd.DataFrame, separator: str = ",") -> str:
    safe = table.rename(columns=_as_text)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_as_text)
    return safe.to_csv(index=False, sep=separator, lineterminator="\r\n")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write whole or not at all. Only text beyond ASCII gets a byte-order mark, which Excel needs to read it."""
    text = table_text(table)
    with atomic_path(path) as partial:
        partial.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace"))
