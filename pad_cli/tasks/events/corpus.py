"""One table of a whole study's events, joined from each recording's own as they are read."""

import contextlib
import csv
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from pad_cli.io.records import Record
from pad_cli.io.tables import Written, path_as_text, row_writer
from pad_cli.tasks.job import Outcome

_CLOCK = re.compile(r"(?<!\d)(\d{8})[_T-](\d{6})(?!\d)")
_BEGIN, _END = "Begin Time (s)", "End Time (s)"


def write_corpus(members: Mapping[str, Sequence[Outcome]], paths: Mapping[str, Path]) -> Record:
    outcomes = [outcome for some in members.values() for outcome in some]
    if "csv" in paths:
        _join(paths["csv"], outcomes, ".events.csv", with_clock=True)
    if "intervals" in paths:
        _join(paths["intervals"], outcomes, ".intervals.csv", with_clock=False)
    if "raven" in paths:
        _join_for_raven(paths["raven"], outcomes)
    return {"events": sum(channel["events"] for o in outcomes if o.record for channel in o.record["channels"])}


def _start_of(name: str) -> datetime | None:
    """From YYYYMMDD_HHMMSS, as field recorders write it."""
    with contextlib.suppress(ValueError):
        if found := _CLOCK.search(Path(name).name):
            return datetime.strptime(found[1] + found[2], "%Y%m%d%H%M%S")
    return None


@contextlib.contextmanager
def _reader(outcome: Outcome, ending: str, delimiter: str = ",") -> Iterator[csv.DictReader]:
    path = outcome.record_path.with_name(outcome.record_path.name.removesuffix(".events.json") + ending)
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield csv.DictReader(file, delimiter=delimiter)


def _join(path: Path, outcomes: Sequence[Outcome], ending: str, with_clock: bool) -> None:
    """A column that only some recordings have, as `channel`, is empty for the others."""
    names: dict[str, None] = {}
    for outcome in outcomes:
        with _reader(outcome, ending) as rows:
            names |= dict.fromkeys(rows.fieldnames or ())
    is_ascii = "label" not in names and all(outcome.input.isascii() for outcome in outcomes)
    with row_writer(path, ["file", *["clock"] * with_clock, *names], is_ascii) as write:
        for outcome in outcomes:
            name, start = path_as_text(outcome.input), _start_of(outcome.input)
            with _reader(outcome, ending) as rows:
                for row in rows:
                    clock = start and (start + timedelta(seconds=float(row["start_s"]))).isoformat("T", "milliseconds")
                    write([name, *[clock] * with_clock, *(Written(row.get(column, "")) for column in names)])


def _join_for_raven(path: Path, outcomes: Sequence[Outcome]) -> None:
    """Raven lays the files end to end, and counts its times from the first."""
    origin_s, count = 0.0, 0
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        for outcome in outcomes:
            assert outcome.record
            with _reader(outcome, ".events.selections.txt", "\t") as rows:
                if outcome is outcomes[0]:
                    writer.writerow([*(rows.fieldnames or ()), "Begin Path", "File Offset (s)"])
                for row in rows:
                    count += 1
                    moved = {name: f"{origin_s + float(row[name]):.6f}" for name in (_BEGIN, _END)}
                    cells = row | moved | {"Selection": count}
                    writer.writerow([*cells.values(), os.path.abspath(outcome.input), row[_BEGIN]])
            origin_s += (outcome.record["settings"].get("start") or 0) + outcome.record["input"]["duration_s"]
