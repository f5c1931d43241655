"""From a task's words to its jobs, for the command line and for Python."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pad_cli.errors import OutputError, PadError, SettingsError
from pad_cli.io.presets import Preset
from pad_cli.jobs import summary
from pad_cli.jobs.batch import Observer, Unobserved, run_batch
from pad_cli.jobs.inputs import STANDARD_INPUT, Input, found_inputs
from pad_cli.jobs.planning import plan
from pad_cli.options import units
from pad_cli.options.settings import DEFAULT_OUT, parse_one
from pad_cli.tasks import TASKS
from pad_cli.tasks.job import Job, Outcome
from pad_cli.tasks.labels import for_recording
from pad_cli.tasks.storing import beside_others
from pad_cli.tasks.task import Inputs, Task

PathLike = str | os.PathLike[str]
_MOST_JOBS = 1024


def process(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike = DEFAULT_OUT,
    command: str = "demodulate",
    preset: Preset = None,
    *,
    force: bool = False,
    jobs: int | str | None = 1,
    scheduler: str | None = None,
    **options: Any,
) -> list[Outcome]:
    """Run a command, such as `demodulate`, `cascade` or `spectrum`, on files and folders, just as the shell would.

    A bad input is an `Outcome` that failed, not an exception. With `jobs` above 1, or None for as many as pay off,
    processes are spawned, so a script must call this under `if __name__ == "__main__":`.
    """
    known = units.choice(*(name for name, found in TASKS.items() if found.inputs is Inputs.MANY))
    names = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    chosen = TASKS[parse_one("command", known, command)]
    return run_task(chosen, names, out, preset, options, force, Unobserved(), jobs, scheduler)


def run_task(
    task: Task,
    names: Sequence[PathLike] | None,
    out: PathLike,
    preset: Preset,
    flags: dict[str, Any],
    force: bool,
    observer: Observer,
    jobs: int | str | None = 1,
    scheduler: str | None = None,
) -> list[Outcome]:
    """`names` is None for a call that has no input."""
    processes = parse_one("jobs", units.whole(1, _MOST_JOBS), jobs)
    if scheduler and (STANDARD_INPUT in (names or ()) or (processes or 1) > 1):
        raise SettingsError("scheduler cannot be combined with standard input or with jobs; its workers do the work")
    if os.path.exists(out) and not os.path.isdir(out):
        raise SettingsError(f"out: {out} is a file; give a folder")
    request, out = task.request(preset, flags, names is not None), Path(out)
    pattern = Job(task, request, request.stem, None, out, request.stem, force)
    if names is None:
        return run_batch(plan([pattern]), observer)
    if task.inputs is not Inputs.MANY and os.path.isdir(names[0]):
        raise SettingsError(f"{names[0]} is a folder, and {task.name} takes one file")

    with found_inputs(names, task.name, out) as found:
        several = len(found) > 1 or (not found[0].problem and any(map(os.path.isdir, names)))
        groups = [entry.group for entry in found]
        reserved = summary.files(pattern, groups) if several else []
        outcomes = run_batch(_planned(found, pattern, reserved), observer, processes, scheduler)
    try:
        if several:
            summary.write(pattern, outcomes, groups, observer)
    except OSError as error:
        raise OutputError(f"cannot write the summary to {out}: {error.strerror}") from None
    return outcomes


def _planned(found: Sequence[Input], pattern: Job, reserved: Sequence[Path]) -> list[Job | Outcome]:
    def job_of(entry: Input) -> Job | Outcome:
        job = replace(pattern, name=entry.name, source=entry.path, folder=pattern.folder / entry.place, stem=entry.stem)
        if entry.problem:
            return Outcome.failure(job, entry.problem)
        try:
            return beside_others(replace(job, request=for_recording(job.request, entry.path)))
        except PadError as error:
            return Outcome.failure(job, error)

    jobs = list(map(job_of, found))
    verdicts = iter(plan([job for job in jobs if isinstance(job, Job)], reserved))
    return [next(verdicts) if isinstance(job, Job) else job for job in jobs]
