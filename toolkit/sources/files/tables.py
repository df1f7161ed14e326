"""CSV and Parquet files as frames of text, and the numbers that people write in them."""

import csv
import io
import re
from collections.abc import Callable, Collection
from itertools import islice
from typing import Any

import polars as pl

from toolkit.errors import InputError
from toolkit.sources.files.inputs import File

ROW = "~row"
"""The column with each row's line of a CSV file, or its number from 1."""
MAX_ROWS = 2_000_000
_MOST_TITLE_LINES = 20
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


def column_key(name: object) -> str:
    """The same for `Machine Type`, `machine_type` and `machineType`."""
    return re.sub(r"[\W_]", "", str(name)).lower()


def read_table(file: File, any_of: Collection[str], key: Callable[[object], str] = column_key) -> pl.DataFrame:
    """With the headers' `key`s as names. The header is the first line with one of `any_of`."""
    if file.data.startswith(b"PAR1"):
        try:
            return numbered(pl.read_parquet(io.BytesIO(file.data), n_rows=MAX_ROWS + 1), key)
        except (pl.exceptions.PolarsError, OSError):
            raise InputError("the Parquet file is damaged or cut off.") from None
    if file.data.startswith(b"PK\x03\x04"):
        raise InputError("a workbook or a zip archive cannot be read. Save the sheet as CSV.")
    lines = io.StringIO(file.data.decode(errors="replace"), newline="")
    for skipped, line in enumerate(islice(lines, _MOST_TITLE_LINES), 1):
        separator = max(",;\t|", key=line.count)
        names = [key(name) for name in line.split(separator)]
        if not set(names).isdisjoint(any_of):
            return _rows(csv.reader(lines, delimiter=separator, skipinitialspace=True), names, skipped)
    raise InputError(f"there is no header line with the column {' or '.join(any_of)}.")


def _rows(reader: Any, names: list[str], skipped: int) -> pl.DataFrame:
    rows, width = [], len(names)
    try:
        for cells in islice(reader, MAX_ROWS + 1):
            if "".join(cells[width:]).strip():
                raise InputError(f"line {skipped + reader.line_num} has more values than the header has columns.")
            if "".join(cells).strip() and not cells[0].startswith("#"):
                rows.append((skipped + reader.line_num, *cells[:width], *[""] * (width - len(cells))))
    except csv.Error as error:
        raise InputError(f"line {skipped + reader.line_num}: {error}.") from None
    _check(reader.line_num, names)
    names = [name or f"~{number}" for number, name in enumerate(names)]
    frame = pl.DataFrame(rows, {ROW: pl.Int64, **dict.fromkeys(names, pl.String)}, orient="row")
    return frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))


def numbered(frame: pl.DataFrame, key: Callable[[object], str] = column_key) -> pl.DataFrame:
    _check(frame.height, [key(name) for name in frame.columns])
    return frame.rename(lambda name: key(name) or name).with_row_index(ROW, 1)


def _check(rows: int, names: list[str]) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"there are more than {MAX_ROWS:,} rows, which is the limit.")
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"there are two columns named {twice[0]}.")


def parse_number(text: str, *, whole: bool = False) -> float:
    """`1,5` is 1.5. `1,200` is 1200 if it must be `whole`, and else could be either."""
    body = re.sub(r"[\s_'\u2019]", "", text).replace("\u2212", "-")
    if _GROUPED.fullmatch(body):
        if not whole and body.count(",") == 1 and "." not in body:
            raise InputError(
                f"{text!r} is ambiguous; write it without a thousands separator, and with a decimal point."
            )
        body = body.replace(",", "")
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", body):
        raise InputError(f"{text[:40]!r} is not a number.")
    number = float(body.replace(",", "."))
    if number < 0:
        raise InputError(f"{text[:40]} is negative.")
    if whole and (number % 1 or re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", body)):
        raise InputError(f"{text[:40]!r} is not a whole number, written without a thousands separator.")
    return number


def converted(
    frame: pl.DataFrame, column: str, read: Callable[[str], Any], dtype: Any, noun: str = "line"
) -> pl.Series:
    """Reads each distinct value once. An error names the first row that has it. A missing column is all null."""
    if column not in frame.columns:
        return pl.Series(column, [None] * frame.height, dtype)
    try:
        texts = frame[column].cast(pl.String).str.strip_chars().replace("", None)
    except pl.exceptions.PolarsError:
        raise InputError(f"the column {column} holds {frame[column].dtype}, and must hold text or numbers.") from None
    values = {}
    for text in texts.drop_nulls().unique(maintain_order=True):
        try:
            values[text] = read(text)
        except InputError as error:
            raise InputError(f"{noun} {frame[ROW].filter(texts == text)[0]}, {column}: {error}") from None
    return texts.replace_strict(values, default=None, return_dtype=dtype)
