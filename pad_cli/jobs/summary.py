"""What a call with several inputs writes beside their results. Each call makes these anew."""

import logging
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pad_cli.io import records
from pad_cli.io.staging import staged
from pad_cli.io.tables import write_rows
from pad_cli.jobs.batch import Observer
from pad_cli.numerics.workspace import Workspace
from pad_cli.tasks import TASKS
from pad_cli.tasks.job import Job, Outcome
from pad_cli.tasks.storing import Paths, replace_files, store
from pad_cli.tasks.task import Task, by_format

SUMMARY, CORPUS = "summary.csv", "corpus"
# Hidden, so that a script which reads every JSON file of a folder finds only those of results.
_SUMMARY_RECORD = ".summary.json"
_FIRST_COLUMNS, _LAST_COLUMNS = ("input", "status", "duration_s"), ("record", "warnings", "error")

log = logging.getLogger(__name__)


def files(out: Path, task: Task) -> list[Path]:
    """Those that `write` may replace."""
    corpus = [f"{CORPUS}{task.tag}.{kind}" for kind in ("json", *task.formats) if task.summarise]
    return [out / name for name in (SUMMARY, *map(_summary_of, TASKS), *corpus)]


def _summary_of(task_name: str) -> str:
    return f"summary.{task_name}.csv"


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

    with staged(out / _SUMMARY_RECORD) as staging:
        write_rows(staging / SUMMARY, [*_FIRST_COLUMNS, *columns, *_LAST_COLUMNS], map(row, outcomes))
        for notice in _publish(staging, out, pattern.task.name):
            log.warning(notice)
    observer.summarise(out / SUMMARY, "")


def _publish(staging: Path, out: Path, task_name: str) -> list[str]:
    """summary.csv is the latest call's. That of another task moves to a name of its own, until that task runs again."""
    earlier, names, notices = records.record_at(out / _SUMMARY_RECORD), [SUMMARY], []
    if earlier and earlier["command"] in TASKS.keys() - {task_name} and records.proves(earlier, out / SUMMARY):
        names.append(_summary_of(earlier["command"]))
        shutil.copyfile(out / SUMMARY, staging / names[-1])
        notices.append(f"the summary of {earlier['command']} is now {out / names[-1]}")
    fingerprints = dict(earlier.get("fingerprints", {})) if earlier else {}
    fingerprints |= {name: records.fingerprint(staging / name) for name in names}
    outdated = [out / _summary_of(task_name)] if fingerprints.pop(_summary_of(task_name), None) else []
    record = records.head(task_name) | {"settings": {}, "outputs": list(fingerprints), "fingerprints": fingerprints}
    return notices + replace_files(
        staging, out / _SUMMARY_RECORD, record, {staging / n: out / n for n in names}, outdated
    )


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
    outcome.log_notices()
    assert outcome.record
    observer.summarise(outcome.record_path, f"the mean of {len(found)} " + ", ".join(task.facts(outcome.record)))
