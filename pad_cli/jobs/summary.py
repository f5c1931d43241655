"""What a call with several inputs writes beside their results. Each call makes these anew."""

import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pad_cli.io import records
from pad_cli.io.staging import staged
from pad_cli.io.tables import path_as_text, write_rows
from pad_cli.jobs.batch import Observer
from pad_cli.tasks import TASKS
from pad_cli.tasks.job import Job, Outcome
from pad_cli.tasks.storing import replace_files, store

SUMMARY, CORPUS = "summary.csv", "corpus"
# Hidden, so that a script which reads every JSON file of a folder finds only those of results.
_SUMMARY_RECORD = ".summary.json"
_FIRST_COLUMNS, _LAST_COLUMNS = ("input", "status", "duration_s"), ("record", "warnings", "error")

log = logging.getLogger(__name__)


def files(pattern: Job, groups: Sequence[Path]) -> list[Path]:
    """Those that `write` may replace."""
    jobs = _corpus_jobs(pattern, groups).values()
    corpus = [job.folder / name for job in jobs for name in (*job.outputs, job.record_path.name)]
    return [*(pattern.folder / name for name in (SUMMARY, *map(_summary_of, TASKS))), *corpus]


def _summary_of(task_name: str) -> str:
    return f"summary.{task_name}.csv"


def write(pattern: Job, outcomes: Sequence[Outcome], groups: Sequence[Path], observer: Observer) -> None:
    """`pattern` is what the batch's jobs were made from. `groups` has the place of each outcome's folder."""
    out, found = pattern.folder, [outcome.record for outcome in outcomes if outcome.record]
    columns = {name: read for name, read in pattern.task.columns.items() if any(_has(read, r) for r in found)}
    for place, job in _corpus_jobs(pattern, groups).items():
        members: dict[str, list[Outcome]] = {}
        for group, outcome in zip(groups, outcomes, strict=True):
            if outcome.record and place in (None, group):
                members.setdefault(group.as_posix(), []).append(outcome)
        if members:
            _write_corpus(job, members, observer)

    def row(outcome: Outcome) -> list[object]:
        record = outcome.record
        return [
            path_as_text(outcome.input),
            outcome.status,
            record and record["input"]["duration_s"],
            *(read(record) if record and _has(read, record) else None for read in columns.values()),
            record and path_as_text(str(outcome.record_path.relative_to(out))),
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


def _corpus_jobs(pattern: Job, groups: Sequence[Path]) -> dict[Path | None, Job]:
    """For each folder that gets its own, and under None for the whole batch."""
    if not (corpus := pattern.task.corpus):
        return {}
    task = replace(pattern.task, name=CORPUS, outputs=corpus.outputs)
    whole = replace(pattern, task=task, stem=CORPUS, force=True, from_memory=True)
    places = [place for place in dict.fromkeys(groups) if place.parts and corpus.for_each_folder]
    jobs: dict[Path | None, Job] = {place: replace(whole, folder=whole.folder / place) for place in places}
    return (jobs if len(jobs) > 1 else {}) | {None: whole} if whole.outputs else {}


def _write_corpus(job: Job, members: Mapping[str, Sequence[Outcome]], observer: Observer) -> None:
    corpus, inputs = job.task.corpus, [o.record["input"] for some in members.values() for o in some if o.record]
    assert corpus
    outcome = store(job, lambda paths, _: {"inputs": inputs} | corpus.write(members, paths))
    outcome.log_notices()
    assert outcome.record
    observer.summarise(job.folder / job.outputs[0], corpus.detail(outcome.record))
