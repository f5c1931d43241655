"""What a call with several inputs writes beside their results. Each call replaces these, if they are pad's."""

import csv
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pad_cli.errors import OutputError
from pad_cli.io import records
from pad_cli.io.staging import whole_file
from pad_cli.io.tables import write_rows
from pad_cli.jobs.batch import Observer
from pad_cli.numerics.workspace import Workspace
from pad_cli.tasks import TASKS
from pad_cli.tasks.job import Job, Outcome
from pad_cli.tasks.storing import Paths, store
from pad_cli.tasks.task import Task, by_format

SUMMARY, CORPUS = "summary.csv", "corpus"
_FIRST_COLUMNS, _LAST_COLUMNS = ("input", "status", "duration_s"), ("record", "warnings", "error")


def reserve(out: Path, task: Task, force: bool) -> list[Path]:
    """The files that `write` will replace. Without `force`, they must be as pad left them."""
    own = {out / SUMMARY: _is_own_summary(out / SUMMARY)}
    if task.summarise:
        record = records.record_at(out / f"{CORPUS}{task.tag}.json")
        for path in (out / f"{CORPUS}{task.tag}.{kind}" for kind in ("json", *task.formats)):
            own[path] = record is not None and (path.suffix == ".json" or records.is_as_written(record, path))
    for path, is_own in own.items():
        if os.path.lexists(path) and not is_own and not force:
            raise OutputError(f"{path} is not as pad wrote it; give --force to replace it, or another -o")
    return list(own)


def _is_own_summary(path: Path) -> bool:
    """It has no record, but a column or a note that someone has added shows in its shape."""
    known = {*_FIRST_COLUMNS, *_LAST_COLUMNS, *(name for task in TASKS.values() for name in task.columns)}
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = csv.reader(file)
            header = next(rows, list(_FIRST_COLUMNS))
            whole = all(len(row) == len(header) and row[1:2] in (["done"], ["skipped"], ["failed"]) for row in rows)
    except PermissionError:
        raise OutputError(f"{path} is open in another program, or locked; close it, and run again") from None
    except OSError, csv.Error:
        return False
    return whole and header[:3] == list(_FIRST_COLUMNS) and set(header) <= known


def write(pattern: Job, outcomes: Sequence[Outcome], observer: Observer) -> None:
    """`pattern` is what the batch's jobs were made from."""
    out, found = pattern.folder, [outcome.record for outcome in outcomes if outcome.record]
    columns = {name: read for name, read in pattern.task.columns.items() if any(_has(read, r) for r in found)}
    _write_corpus(pattern, found, observer)

    def row(outcome: Outcome) -> list[object]:
        record = outcome.record
        return [
            _as_text(outcome.input),
            outcome.status,
            record and record["input"]["duration_s"],
            *(read(record) if record and _has(read, record) else None for read in columns.values()),
            record and _as_text(str(outcome.record_path.relative_to(out))),
            record and "; ".join(record["warnings"]),
            outcome.error,
        ]

    with whole_file(out / SUMMARY) as path:
        write_rows(path, [*_FIRST_COLUMNS, *columns, *_LAST_COLUMNS], map(row, outcomes))
    observer.summarise(out / SUMMARY, "")


def _has(read: Callable[[records.Record], object], record: records.Record) -> bool:
    try:
        read(record)
    except LookupError:
        return False
    return True


def _as_text(path: str) -> str:
    """The same path, in a form that a spreadsheet takes for neither a formula nor a number."""
    looks_plain = path[0].isalnum() and any(character.isalpha() for character in Path(path).suffix)
    return path if looks_plain or os.path.isabs(path) or path.startswith(".") else os.path.join(".", path)


def _write_corpus(pattern: Job, found: Sequence[records.Record], observer: Observer) -> None:
    if not ((summarise := pattern.task.summarise) and found):
        return

    def write(paths: Paths, _work: Workspace) -> records.Record:
        return {"inputs": [record["input"] for record in found]} | summarise(found, paths)

    task = replace(pattern.task, name=CORPUS, outputs=by_format)
    outcome = store(replace(pattern, task=task, stem=CORPUS, force=True, from_memory=True), write)
    assert outcome.record
    observer.summarise(outcome.record_path, f"the mean of {len(found)} " + ", ".join(task.facts(outcome.record)))
