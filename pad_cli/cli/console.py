"""Everything that the commands print. Results go to standard output, and all else to standard error."""

import contextlib
import errno
import gc
import json
import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import typer

from pad_cli.errors import PadError, SettingsError
from pad_cli.options.units import format_seconds, printable
from pad_cli.tasks.job import Job, Outcome
from pad_cli.tasks.task import Task

FAILED, WRONG_CALL = 1, 2
# Short work is over before a bar could be read, and need not wait for rich to be imported.
_BAR_DELAY_S = 0.4


# Why results could not be printed. The work goes on, but the run has failed.
output_errors: list[OSError] = []


def _print(text: str, stream: TextIO | None) -> None:
    """A reader that has gone away, as `head` does, is no reason to stop writing results, and no failure."""
    if stream:
        encoding = stream.encoding or "utf-8"
        try:
            print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if stream is sys.stdout and error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows says the second.
                output_errors.append(error)
                say(f"cannot write to standard output: {error.strerror}")


def show(text: str) -> None:
    _print(text, sys.stdout)


def say(message: object) -> None:
    _print(f"pad: {printable(str(message))}", sys.stderr)


def open_in_browser(path: Path) -> None:
    if sys.stdout and sys.stdout.isatty():
        import webbrowser

        webbrowser.open(path.absolute().as_uri())


@contextlib.contextmanager
def reported_errors() -> Iterator[None]:
    """Turn pad's errors into one line and an exit status."""
    try:
        yield
    except (PadError, OSError) as error:
        say(error)
        raise typer.Exit(WRONG_CALL if isinstance(error, SettingsError) else FAILED) from None


class _Notices(logging.Handler):
    """Each message once, however many workers send it."""

    def __init__(self, level: int) -> None:
        super().__init__(level)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(message)


class Reporter:
    """Prints outcomes as they come, and keeps one progress bar on a terminal."""

    def __init__(self, task: Task, as_json: bool, quiet: bool) -> None:
        self._task, self._json, self._quiet = task, as_json, quiet
        self._started, self._total = time.monotonic(), 1
        self._counts: Counter[str] = Counter()
        self._bar: Any = None
        self._wants_bar = not quiet and sys.stderr is not None and sys.stderr.isatty()

    @property
    def has_failures(self) -> bool:
        return bool(self._counts["failed"])

    def begin(self, total: int) -> None:
        self._total = total
        if total > 1:  # Other processes report nothing until a file is done.
            self._started -= _BAR_DELAY_S
            self._draw_batch()

    def progress(self, job: Job, stage: str, fraction: float) -> None:
        if self._total > 1:
            self._draw_batch()
        else:
            self._draw(f"{printable(Path(job.name).name)}: {stage}", fraction)

    def finish(self, outcome: Outcome) -> None:
        self._counts[outcome.status] += 1
        if not gc.isenabled():  # What the imports made is here to stay, and need never be searched.
            gc.freeze()
            gc.enable()
        if self._counts.total() == self._total:
            self.close()
        record = outcome.record or {}
        for message in [outcome.error] if outcome.error else [f"warning: {w}" for w in record.get("warnings", [])]:
            say(f"{outcome.input}: {message}")
        if self._json:
            ending = {"source": outcome.input, "status": outcome.status}
            show(
                json.dumps(
                    ending | ({"record": str(outcome.record_path), **record} if record else {"error": outcome.error})
                )
            )
        elif record and self._total == 1:
            if not self._quiet:
                show(_summary(outcome, self._task))
            if self._task.report:
                show(self._task.report(record))
        if self._counts.total() < self._total:
            self._draw_batch()

    def summarise(self, path: Path, detail: str) -> None:
        if self._total > 1 or detail:
            counts = ", ".join(f"{self._counts[s]} {s}" for s in ("done", "skipped", "failed") if self._counts[s])
            if not (self._json or self._quiet):
                show(printable(f"{detail or counts}: see {path}"))

    def close(self) -> None:
        self._wants_bar = False
        if self._bar:
            self._bar.stop()

    def _draw_batch(self) -> None:
        self._draw(f"{self._counts.total()} of {self._total} files", self._counts.total() / self._total)

    def _draw(self, description: str, fraction: float) -> None:
        if not self._wants_bar or time.monotonic() - self._started < _BAR_DELAY_S:
            return
        if not self._bar:
            from rich import progress
            from rich.console import Console

            columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
            self._bar = progress.Progress(
                *columns,
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                console=Console(stderr=True, soft_wrap=True),
                transient=True,
                redirect_stdout=sys.stdout is not None and sys.stdout.isatty(),
            )
            self._bar.add_task("", total=1)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=description, completed=fraction)


def _summary(outcome: Outcome, task: Task) -> str:
    record, facts = outcome.record or {}, []
    if record["input"]:
        facts.append(f"{format_seconds(record['input']['duration_s'])} at {record['input']['sample_rate']:g} Hz")
    facts += task.facts(record)
    if outcome.status == "skipped":
        facts.append("done already (--force redoes it)")
    paths = [outcome.record_path.with_name(name) for name in (*record["outputs"], outcome.record_path.name)]
    lines = [": ".join(filter(None, [outcome.input, ", ".join(facts)])), *(f"  {path}" for path in paths)]
    return "\n".join(map(printable, lines))


@contextlib.contextmanager
def reporting(task: Task, as_json: bool, quiet: bool) -> Iterator[Reporter]:
    """Report on a command's jobs, and exit as their outcomes demand."""
    logging.getLogger("pad_cli").addHandler(_Notices(logging.WARNING if quiet else logging.INFO))
    logging.getLogger("pad_cli").setLevel(logging.INFO)
    with reported_errors(), contextlib.closing(Reporter(task, as_json, quiet)) as reporter:
        yield reporter
    if reporter.has_failures:
        raise typer.Exit(FAILED)
