"""Putting a result in its folder with its record, unless it is there already or would replace something else."""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pad_cli.errors import InputError, OutputError
from pad_cli.io import records
from pad_cli.io.audio import open_input
from pad_cli.io.audio.source import CHANGED
from pad_cli.io.staging import NEW_RECORD, OLD_RECORD, publish, staged, staging_folder
from pad_cli.numerics.workspace import Progress, Workspace
from pad_cli.options.settings import formats
from pad_cli.tasks.job import Job, Outcome

Paths = Mapping[str, Path]

_CURE = "give --force to replace it, or another -o"


class Standing(NamedTuple):
    """What a job has to do about the files that are there.

    Attributes:
        job: The job, with only the formats that are still to be written.
        finished: Its record, if nothing is left to do.
        kept: The fingerprints of files from an earlier run that stay part of the result.
        outdated: Files of an earlier result that no longer belong to the record, and go.
        left: Such files that someone has changed, and that therefore stay.
    """

    job: Job
    finished: records.Record | None = None
    kept: dict[str, str | None] = {}  # noqa: RUF012
    outdated: Sequence[str] = ()
    left: Sequence[str] = ()


def store(
    job: Job,
    write: Callable[[Paths, Workspace], records.Record],
    threads: int = 1,
    progress: Progress | None = None,
    cure: str = _CURE,
) -> Outcome:
    """`write` fills the paths that it is given, and returns its part of the record. `cure` ends a refusal."""
    with staged(job.record_path) as staging, contextlib.closing(Workspace(threads, progress, staging)) as work:
        found, stamps = standing(job, cure), job.stamps()
        if found.finished:
            return Outcome(job.name, "skipped", job.record_path, found.finished)
        hasher = ThreadPoolExecutor(1)
        sha256 = hasher.submit(_digest, None if job.from_memory else job.source)
        hasher.shutdown(wait=False)
        names = job.task.outputs(found.job)
        paths = {key: staging / f"file.{key}" for key in names}
        body = dict(write(paths, work))
        described = body.pop("input", None)
        described = described and {"name": Path(job.name).name, "sha256": sha256.result(), **described}
        if job.stamps() != stamps:
            raise InputError(CHANGED)

        written = {
            path: job.folder / names[key] for key, path in paths.items() if path.exists()
        }  # Not each has a residual.
        fingerprints = found.kept | {target.name: records.fingerprint(path) for path, target in written.items()}
        whole = job.writing(job.formats_of(fingerprints))
        outputs = [name for name in whole.outputs if name in fingerprints]
        made = {
            "input": described,
            "settings": records.plain(whole.settings),
            "options": _options_of(job),
            "outputs": outputs,
            "fingerprints": {name: fingerprints[name] for name in outputs},
        }
        record = records.plain(records.head(job.task.name) | made | body)
        removed = [job.folder / name for name in (*names.values(), *found.outdated)]
        notices = replace_files(staging, job.record_path, record, written, removed)
    notices += [
        f"{job.folder / name} has been edited, so it was left; it belongs to the earlier result" for name in found.left
    ]
    return Outcome(job.name, "done", job.record_path, record, notices=tuple(notices))


def replace_files(
    staging: Path, record_path: Path, record: records.Record, written: Mapping[Path, Path], removed: Sequence[Path]
) -> list[str]:
    """Publish staged files. What is in their way and not provably pad's own is set aside, with a line for each."""
    known = _known_records(record_path)
    leaving = dict.fromkeys([*written.values(), *removed, *([] if records.record_at(record_path) else [record_path])])
    theirs = [
        path for path in leaving if _has_content(path) and not any(records.proves(found, path) for found in known)
    ]
    aside = {path: _free_name(path) for path in theirs}
    records.write_record(staging / NEW_RECORD, record)
    publish(staging, record_path, written, removed, aside)
    return [f"{path} was not as pad wrote it, so it is kept as {kept.name}" for path, kept in aside.items()]


def _free_name(path: Path) -> Path:
    names = (path.with_suffix(f".kept{number if number > 1 else ''}{path.suffix}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _known_records(record_path: Path) -> list[records.Record]:
    """A run that was killed while it moved its files into place left its records in the staging folder."""
    if record := records.record_at(record_path):
        return [record]
    pending = (records.record_at(staging_folder(record_path) / name) for name in (NEW_RECORD, OLD_RECORD))
    return [found for found in pending if found]


def beside_others(job: Job) -> Job:
    """The record of demodulating a.denoised.wav would be that of denoising a.wav. The second keeps its ending."""
    record = records.record_at(job.record_path)
    return replace(job, stem=Path(job.name).name) if record and record["command"] != job.task.name else job


def _digest(path: Path | None) -> str | None:
    if path is None:
        return None
    with open_input(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _options_of(job: Job) -> dict[str, object]:
    return records.plain(job.request.options) | {f"{name}_sha256": _digest(p) for name, p in job.request.files.items()}


def standing(job: Job, cure: str = _CURE) -> Standing:
    """Without `force`, raises OutputError if the job would replace anything that it could not make again."""
    record, known = records.record_at(job.record_path), _known_records(job.record_path)
    if not record and not job.force and os.path.lexists(job.record_path):
        raise OutputError(f"{job.record_path} is there already; {cure}")
    difference = _difference(job, known[0]) if known else None
    if record and difference and not job.force:
        raise OutputError(f"{job.record_path} was made from {difference}; {cure}")

    listed = {name: found for found in reversed(known) for name in records.outputs_of(found, job.stem)}
    names = (*listed, *job.outputs)
    untouched = {name for name in names if any(records.is_as_written(found, job.folder / name) for found in known)}
    present = untouched | {name for name in names if _has_content(job.folder / name)}
    for name in (name for name in job.outputs if name in present - untouched and not job.force):
        cause = "has changed since pad wrote it" if name in listed else "is there already"
        raise OutputError(f"{job.folder / name} {cause}; {cure}. It is then kept under another name")

    others = [name for name in listed if name in present and name not in job.outputs]
    if difference or not known:
        outdated = [name for name in others if name in untouched]
        return Standing(job, outdated=outdated, left=[name for name in others if name not in untouched])
    if record and not job.force:
        # A format that was written is whole if the files that the record lists for it are.
        unwritten = set(job.settings.write) - set(job.formats_of(listed))
        lacking = unwritten | set(job.formats_of(set(job.outputs) & (listed.keys() - untouched)))
        if not lacking:
            return Standing(job, record)
        job = job.writing(formats(lacking))
    kept = [name for name in listed if name in present and name not in job.outputs]
    return Standing(job, kept={name: listed[name].get("fingerprints", {}).get(name) for name in kept})


def _has_content(path: Path) -> bool:
    """An empty file is no result, and replacing it loses nothing."""
    return os.path.lexists(path) and not (os.path.isfile(path) and os.path.getsize(path) == 0)


def _difference(job: Job, record: records.Record) -> str | None:
    stored_input = record.get("input") and (record["input"].get("sha256") or "an array")
    if record["command"] != job.task.name or job.from_memory or stored_input != _digest(job.source):
        return "other input"
    # Both go through the parser, so that keys which an older record lacks take their defaults.
    ours, theirs = (vars(records.settings_of(r)) for r in ({"settings": records.plain(job.settings)}, record))
    changed = [name for name in ours if name != "write" and ours[name] != theirs[name]]
    options, stored = _options_of(job), record.get("options", {})
    changed += [name for name in options | stored if options.get(name) != stored.get(name)]
    return f"other settings ({', '.join(changed)})" if changed else None
