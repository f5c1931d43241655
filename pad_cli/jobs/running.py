"""Running one job of a batch."""

from functools import partial

from pad_cli.errors import PadError
from pad_cli.numerics.workspace import Progress
from pad_cli.tasks.calls import run_streaming
from pad_cli.tasks.job import Job, Outcome
from pad_cli.tasks.storing import store


def run_job(job: Job, threads: int = 1, progress: Progress | None = None) -> Outcome:
    """Whatever goes wrong is this input's failure, so that a batch can go on."""
    try:
        return store(job, partial(run_streaming, job), threads, progress)
    except PadError as error:
        return Outcome.failure(job, error)
    except OSError as error:
        return Outcome.failure(job, f"cannot write to {job.folder}: {error.strerror or error}; try another -o")
    except MemoryError:
        return Outcome.failure(job, "out of memory; take an excerpt with --duration, or give fewer --jobs")
    except Exception as error:
        return Outcome.failure(job, f"a fault in pad, worth reporting: {type(error).__name__}: {error}")
