"""Deciding, before any work, what is done already and what must not be replaced."""

import hashlib
import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pad_cli.errors import OutputError, PadError, SettingsError
from pad_cli.io import records
from pad_cli.io.audio import open_input
from pad_cli.io.staging import staging_folder
from pad_cli.jobs.job import Job, Outcome
from pad_cli.settings import formats


class Standing(NamedTuple):
    """`job` is what to run, unless `finished` has its record already. `replaced` are the files that it supersedes."""

    job: Job
    finished: records.Record | None
    replaced: list[str]


def digest(path: Path | None) -> str | None:
    if path is None:
        return None
    with open_input(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def options_of(job: Job) -> dict[str, object]:
    return records.plain(job.options) | ({"truth_sha256": digest(job.truth)} if job.truth else {})


def standing(job: Job) -> Standing:
    """Raises OutputError if the job would replace anything but its own earlier result, without `force`."""
    record = _record_at(job.record_path)
    if record and not job.force:
        if difference := _difference(job, record):
            raise OutputError(
                f"{job.record_path} was made from {difference}; give --force to replace it, or another -o"
            )
        if all(name in record["outputs"] and (job.folder / name).exists() for name in job.outputs):
            return Standing(job, record, [])
        kinds = {*job.settings.write, *records.settings_of(record).write}  # Asking for one more format loses none.
        job = replace(job, settings=replace(job.settings, write=formats(kinds)))

    # A run that was killed while it moved its files into place left its record in the staging folder.
    pending = _record_at(staging_folder(job.record_path) / job.record_path.name)
    listed = [name for found in (record, pending) if found for name in found["outputs"] if isinstance(name, str)]
    own = [name for name in listed if name == Path(name).name and name.startswith(f"{job.stem}.")]
    for name in [*job.outputs, *[job.record_path.name] * (record is None)]:
        if name not in own and not job.force and os.path.lexists(job.folder / name):
            raise OutputError(f"{job.folder / name} is there already; give --force to replace it, or another -o")
    return Standing(job, None, own)


def _record_at(path: Path) -> records.Record | None:
    try:
        return records.read_record(path)
    except SettingsError:
        return None


def _difference(job: Job, record: records.Record) -> str | None:
    if record["command"] != job.command or (record.get("input") or {}).get("sha256") != digest(job.source):
        return "other input"
    # Both go through the parser, so that keys which an older record lacks take their defaults.
    ours, theirs = (vars(records.settings_of(r)) for r in ({"settings": records.plain(job.settings)}, record))
    changed = [name for name in ours if name != "write" and ours[name] != theirs[name]]
    options, stored = options_of(job), record.get("options", {})
    changed += [name for name in options | stored if options.get(name) != stored.get(name)]
    return f"other settings ({', '.join(changed)})" if changed else None


def plan(jobs: Sequence[Job], reserved: Sequence[Path] = ()) -> list[Job | Outcome]:
    """Each job, or its outcome where that is known already. `reserved` are files that the batch itself writes."""
    inputs = {os.path.realpath(path) for job in jobs for path in (job.source, job.truth) if path}
    claims: defaultdict[str, list[str]] = defaultdict(list)
    for path in reserved:
        claims[_key(path)].append("the summary of the batch")
    for job in jobs:
        for name in (*job.outputs, job.record_path.name):
            claims[_key(job.folder / name)].append(job.name)

    def verdict(job: Job) -> Job | Outcome:
        for name in (*job.outputs, job.record_path.name):
            for other in (other for other in claims[_key(job.folder / name)] if other != job.name):
                raise OutputError(
                    f"it would share {name} with {other}; rename one, or run them apart, each with its own -o"
                )
        found = standing(job)
        if found.finished:
            return Outcome(job.name, "skipped", job.record_path, found.finished)
        for path in (job.folder / name for name in (*found.job.outputs, *found.replaced)):
            if os.path.lexists(path) and os.path.realpath(path) in inputs:
                raise OutputError(f"its output would overwrite the input {path}; give another -o")
        return job

    planned: list[Job | Outcome] = []
    for job in jobs:
        try:
            planned.append(verdict(job))
        except (PadError, OSError) as error:
            planned.append(Outcome.failure(job, error))
    return planned


def _key(path: Path) -> str:
    """Names that some file systems cannot tell apart count as one."""
    return unicodedata.normalize("NFC", str(path)).casefold()
