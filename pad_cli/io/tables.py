"""Writing tables as CSV, NPZ, MAT, and BIDS continuous recordings."""

import contextlib
import csv
import gzip
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pad_cli.errors import OutputError
from pad_cli.numerics.workspace import Spool, sample_blocks

# Times need microseconds after ten hours. Values need relative precision, however quiet the file.
_TIME_FORMAT, _VALUE_FORMAT = "%.12g", "%.7g"
# A number takes the room of so many samples while it is turned into text.
_SAMPLES_A_CELL = 8
# MATLAB's version 5 format is written from memory, and holds no more than 2 GiB in a variable.
_LARGEST_MAT_BYTES = 1 << 30
_MAT_HEADER = b"MATLAB 5.0 MAT-file, written by pad".ljust(116)


def check_mat_size(values: float) -> None:
    if 8 * values > _LARGEST_MAT_BYTES:
        raise OutputError("the table is past the 1 GiB that a MAT file takes; write npz, or lower the rate")


@contextlib.contextmanager
def csv_writer(path: Path, header: Sequence[str]) -> Iterator[Callable[[np.ndarray], object]]:
    """A function that appends rows of times and values. It formats a block in one call, for speed."""
    times = [name.endswith("_s") and not name.endswith("_per_s") for name in header]
    line = ",".join(_TIME_FORMAT if is_time else _VALUE_FORMAT for is_time in times) + "\n"
    with path.open("w", encoding="ascii", newline="") as file:
        file.write(",".join(header) + "\n")

        def write(rows: np.ndarray) -> None:
            for start, stop in sample_blocks(len(rows), _SAMPLES_A_CELL * len(header)):
                file.write(line * (stop - start) % tuple(rows[start:stop].ravel().tolist()))

        yield write


@contextlib.contextmanager
def bids_writer(
    path: Path, sidecar: Path, names: Sequence[str], rate: float, start_s: float
) -> Iterator[Callable[[np.ndarray], object]]:
    """The table has no heading and no times. Its sidecar gives both."""
    described = {"SamplingFrequency": rate, "StartTime": start_s, "Columns": names}
    sidecar.write_text(json.dumps(described, indent=2) + "\n", encoding="ascii", newline="\n")
    with path.open("wb") as file, gzip.GzipFile("", "wb", 4, file, mtime=0) as stream:
        yield lambda rows: np.savetxt(stream, rows, _VALUE_FORMAT, "\t")


def write_blocks(path: Path, header: Sequence[str], blocks: Iterable[np.ndarray]) -> None:
    with csv_writer(path, header) as write:
        for block in blocks:
            write(block)


def write_npz(path: Path, columns: Mapping[str, Spool], constants: Mapping[str, np.ndarray]) -> None:
    """What np.savez writes, without holding a column in memory."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, spool in columns.items():
            empty = spool.read(0, 0)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": empty.dtype.str, "fortran_order": False, "shape": (len(spool), *empty.shape[1:])}
                np.lib.format.write_array_header_1_0(member, header)
                for span in sample_blocks(len(spool), math.prod(empty.shape[1:])):
                    member.write(spool.read(*span).tobytes())
        for name, value in constants.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, value)


def write_mat(path: Path, columns: Mapping[str, Spool], constants: Mapping[str, np.ndarray]) -> None:
    from scipy.io import savemat

    with path.open("wb") as stream:
        savemat(
            stream,
            {name: spool.read(0, len(spool)) for name, spool in columns.items()} | dict(constants),
            oned_as="column",
        )
        stream.seek(0)
        stream.write(_MAT_HEADER)  # In place of one with the time of writing.


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A small CSV whose text stays text in a spreadsheet."""
    rows = list(rows)
    is_ascii = all(value.isascii() for row in rows for value in row if isinstance(value, str))
    with row_writer(path, header, is_ascii) as write:
        for row in rows:
            write(row)


@contextlib.contextmanager
def row_writer(path: Path, header: Sequence[str], is_ascii: bool) -> Iterator[Callable[[Sequence[Any]], object]]:
    """Excel takes a file for UTF-8 only if it starts with the mark, which plain ASCII is better without."""
    with path.open("w", encoding="ascii" if is_ascii else "utf-8-sig", errors="backslashreplace", newline="") as file:
        (writer := csv.writer(file)).writerow(header)
        yield lambda row: writer.writerow([_FORMATTERS.get(type(value), str)(value) for value in row])


class Written(str):
    """A cell that has its final form."""


def time_cell(seconds: float) -> Written:
    return Written(_TIME_FORMAT % seconds)


def path_as_text(path: str) -> str:
    """The same path, in a form that a spreadsheet takes for neither a formula nor a number."""
    looks_plain = path[0].isalnum() and any(character.isalpha() for character in Path(path).suffix)
    return path if looks_plain or os.path.isabs(path) or path.startswith(".") else os.path.join(".", path)


_FORMATTERS: dict[type, Callable[[Any], str]] = {
    str: lambda text: "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text,
    float: lambda value: _VALUE_FORMAT % value,
    bool: lambda value: str(value).lower(),
    type(None): lambda _: "",
}


def write_columns(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    write_rows(path, list(columns), zip(*columns.values(), strict=True))
