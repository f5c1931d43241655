"""Running a list of jobs."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from pad_cli.jobs import workers
from pad_cli.numerics.workspace import available_cores
from pad_cli.tasks.job import Job, Outcome

# Rough costs on one core, to judge whether starting processes pays. A worker needs about 0.7 s to start.
_SECONDS_PER_FILE, _SECONDS_PER_PLOT, _SECONDS_PER_BYTE, _WORKER_SECONDS = 0.005, 0.15, 1e-8, 0.8


class Observer(Protocol):
    """Told how a batch goes."""

    def begin(self, total: int) -> None: ...

    def progress(self, job: Job, stage: str, fraction: float) -> None: ...

    def finish(self, outcome: Outcome) -> None: ...

    def summarise(self, path: Path, detail: str) -> None: ...


class Unobserved:
    def _ignore(self, *_: object, **__: object) -> None:
        pass

    begin = progress = finish = summarise = _ignore


def run_batch(
    planned: Sequence[Job | Outcome], observer: Observer, processes: int | None = None, scheduler: str | None = None
) -> list[Outcome]:
    """The outcomes in the order of `planned`. Those known already are reported before any work."""
    observer.begin(len(planned))
    outcomes = {index: entry for index, entry in enumerate(planned) if isinstance(entry, Outcome)}
    for outcome in outcomes.values():
        observer.finish(outcome)
    todo = {index: entry for index, entry in enumerate(planned) if isinstance(entry, Job)}
    jobs, indices = list(todo.values()), list(todo)
    size = min(processes or _processes_that_pay(jobs), len(jobs))
    if scheduler and jobs:
        finishing = workers.on_cluster(jobs, scheduler)
    else:
        finishing = workers.in_pool(jobs, size) if size > 1 else workers.in_process(jobs, observer.progress)
    with contextlib.closing(finishing):
        for index, outcome in finishing:
            outcomes[indices[index]] = outcome
            outcome.log_notices()
            observer.finish(outcome)
    return [outcomes[index] for index in range(len(planned))]


def _processes_that_pay(jobs: Sequence[Job]) -> int:
    seconds = 0.0
    for job in jobs:
        size = job.source.stat().st_size if job.source and os.path.exists(job.source) else 0
        effort = 100 if job.settings.method == "hmc" or job.settings.carrier == "matern" else job.settings.bands or 1
        seconds += effort * (_SECONDS_PER_FILE + _SECONDS_PER_BYTE * size)
        seconds += _SECONDS_PER_PLOT * ("png" in job.settings.write)
    return max(min(available_cores(), int(seconds / _WORKER_SECONDS)), 1)
