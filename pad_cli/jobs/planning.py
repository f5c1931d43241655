"""Deciding, before any work, which jobs of a batch are done already and which would get in each other's way."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pad_cli.errors import OutputError, PadError
from pad_cli.io.staging import same_file_key
from pad_cli.tasks.job import Job, Outcome
from pad_cli.tasks.storing import standing


def plan(jobs: Sequence[Job], reserved: Sequence[Path] = ()) -> list[Job | Outcome]:
    """Each job, or its outcome where that is known already. `reserved` are files that the batch itself writes."""
    inputs = {os.path.realpath(path) for job in jobs for path in job.files_read}
    claims: defaultdict[str, list[str]] = defaultdict(list)
    for path in reserved:
        claims[same_file_key(path)].append("the summary of the batch")
    for job in jobs:
        for name in (*job.outputs, job.record_path.name):
            claims[same_file_key(job.folder / name)].append(job.name)

    def verdict(job: Job) -> Job | Outcome:
        for name in (*job.outputs, job.record_path.name):
            for other in (other for other in claims[same_file_key(job.folder / name)] if other != job.name):
                raise OutputError(
                    f"it would share {name} with {other}; rename one, or run them apart, each with its own -o"
                )
        found = standing(job)
        if found.finished:
            return Outcome(job.name, "skipped", job.record_path, found.finished)
        for path in (job.folder / name for name in (*found.job.outputs, *found.outdated)):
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
