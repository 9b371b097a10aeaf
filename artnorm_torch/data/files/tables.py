"""The one writer of tables: CSV, TSV and Parquet files, of any length, written whole or not at all."""

import codecs
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from artnorm_torch.data.files.disk import writing
from artnorm_torch.data.files.text import guarded
from artnorm_torch.errors import InputError

DELIMITERS = {".csv": ",", ".tsv": "\t"}
BATCH_ROWS = 20_000


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write `table` without its index, as `write_tables` does."""
    write_tables([table], path)


def write_tables(tables: Iterable[pd.DataFrame], path: str | Path) -> None:
    """Write tables that have the same columns into one file, one below another, holding only a few in memory.

    In a CSV or TSV file a missing value is an empty cell, and text that a spreadsheet would run as a formula gets a
    leading apostrophe. The file is UTF-8. Unless it is all ASCII, it begins with the byte-order mark by which Excel
    knows that.

    Args:
        tables: their indexes are not written. Text columns may be categorical.
        path: a .csv, .tsv or .parquet file.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (*DELIMITERS, ".parquet"):
        raise InputError(f"{path}: tables are written as .csv, .tsv or .parquet")
    batches = _batches(tables)
    first = next(batches, None)
    if first is None:
        raise InputError(f"{path}: there is nothing to write")
    with writing(path) as partial:
        if suffix == ".parquet":
            _write_parquet(first, batches, partial)
        else:
            _write_text(first, batches, partial, DELIMITERS[suffix])


def _batches(tables: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The same rows in tables of about `BATCH_ROWS`: small tables are joined, and large ones are cut."""
    columns = None
    waiting: list[pd.DataFrame] = []
    rows = 0
    for table in tables:
        columns = table.columns if columns is None else columns
        if not table.columns.equals(columns):
            raise ValueError(f"the tables' columns differ: {list(columns)} and {list(table.columns)}")
        for start in range(0, max(len(table), 1), BATCH_ROWS):
            waiting.append(table.iloc[start : start + BATCH_ROWS])
            rows += len(waiting[-1])
            if rows >= BATCH_ROWS:
                yield pd.concat(waiting)
                waiting = []
                rows = 0
    if waiting:
        yield pd.concat(waiting)


def _write_parquet(first: pd.DataFrame, others: Iterable[pd.DataFrame], path: Path) -> None:
    # Text is stored as plain strings, since each batch has categories of its own.
    types = {
        str(name): pa.array(column).type if pd.api.types.is_numeric_dtype(column) else pa.string()
        for name, column in first.items()
    }
    schema = pa.schema(types)
    texts = [name for name, kind in types.items() if kind == pa.string()]
    with pq.ParquetWriter(path, schema, use_dictionary=texts) as writer:
        for batch in chain([first], others):
            columns = [pa.array(column) for _, column in batch.items()]
            writer.write_table(pa.table(columns, names=schema.names).cast(schema))


def _write_text(first: pd.DataFrame, others: Iterable[pd.DataFrame], path: Path, delimiter: str) -> None:
    header = delimiter.join(_cell(name, delimiter) for name in first.columns) + "\n"
    blocks = (_lines(batch, delimiter) for batch in chain([first], others))
    is_marked = False
    path.touch()
    for block in chain([header.encode()], blocks):
        if not is_marked and not block.isascii():
            _add_byte_order_mark(path)
            is_marked = True
        with path.open("ab") as file:
            file.write(block)


def _add_byte_order_mark(path: Path) -> None:
    with writing(path) as marked, marked.open("wb") as new, path.open("rb") as old:
        new.write(codecs.BOM_UTF8)
        shutil.copyfileobj(old, new)


def _lines(table: pd.DataFrame, delimiter: str) -> bytes:
    """The table's rows as text. Arrow's own CSV writer would put every text cell in quotation marks."""
    if table.empty:
        return b""
    columns = [_cells(column, delimiter) for _, column in table.items()]
    lines = pc.binary_join_element_wise(*columns, delimiter, null_handling="replace")
    return ("\n".join(lines.to_pylist()) + "\n").encode()


def _cells(column: pd.Series, delimiter: str) -> pa.Array:
    """A column as strings, null where it is missing. Each distinct text is formatted once."""
    if column.dtype.kind in "fiu":
        return pa.array(column).cast(pa.string())
    if pd.api.types.infer_dtype(column) in ("string", "categorical"):
        codes, values = pd.factorize(column)
    else:  # cells of mixed kinds, such as lists, may not be comparable
        codes = np.arange(len(column))
        values = column
    cells = pa.array([_cell(value, delimiter) for value in values], pa.string())
    return cells.take(pa.array(codes, mask=column.isna().to_numpy()))


def _cell(value: Any, delimiter: str) -> str:
    text = guarded(value) if isinstance(value, str) else str(value)
    text = text.encode(errors="backslashreplace").decode()  # a file's name need not be valid Unicode
    # A spreadsheet in another language cuts at semicolons, and a formula could follow one.
    if any(mark in text for mark in (delimiter, ";", '"', "\n", "\r")):
        return '"' + text.replace('"', '""') + '"'
    return text
