"""What every result can do, for a command and in a notebook."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pad_cli.errors import OutputError, PadError
from pad_cli.io.records import Record
from pad_cli.io.wav import clipping_warnings, write_wav_blocks
from pad_cli.numerics.workspace import Workspace, available_cores
from pad_cli.options import units
from pad_cli.options.settings import DEFAULT_OUT, parse_one
from pad_cli.tasks.job import Job
from pad_cli.tasks.storing import Paths, beside_others, store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pad_cli.tasks.calls import Call


class TaskResult(ABC):
    def __init__(self, job: Job) -> None:
        self.settings, self.name = job.settings, Path(job.name).name
        self._job, self._stamps = job, job.stamps()

    @abstractmethod
    def write(self, paths: Paths, work: Workspace) -> Record:
        """Write these of the task's `outputs`, and return what the record says of the result."""

    def save(
        self, folder: str | os.PathLike[str] = DEFAULT_OUT, name: str | None = None, force: bool = False
    ) -> list[Path]:
        """Write the command's files and record, and return their paths. Only `force` replaces another result."""
        job = replace(
            self._job, folder=Path(folder), stem=parse_one("name", units.file_stem, name) or self._job.stem, force=force
        )
        if job.stamps() != self._stamps:  # The files are no longer those that it was made from.
            job = replace(job, request=replace(job.request, files={}), source=None, from_memory=True)
        try:
            outcome = store(
                job if name else beside_others(job),
                self.write,
                available_cores(),
                cure="give force=True to replace it, or another name",
            )
        except OSError as error:
            raise OutputError(f"cannot write to {folder}: {error.strerror or error}") from None
        outcome.log_notices()
        assert outcome.record
        return [*(job.folder / output for output in outcome.record["outputs"]), outcome.record_path]


class TabularResult(TaskResult):
    def plot(self) -> Figure:
        """The command's picture, as a Matplotlib figure."""
        return self._draw(None)

    def to_pandas(self) -> Any:
        """The command's table, as a DataFrame."""
        try:
            import pandas
        except ImportError:
            raise PadError("to_pandas needs pandas; install it with: pip install pandas") from None
        return pandas.DataFrame(self._columns())

    @abstractmethod
    def _draw(self, path: Path | None) -> Figure:
        """And save it, if there is a path."""

    @abstractmethod
    def _columns(self) -> Mapping[str, Any]: ...


class NewSound(TaskResult):
    """A sound as long as the input, in `blocks` of (samples, channels), which can be read once."""

    def __init__(self, call: Call, blocks: Iterator[np.ndarray], record: Record) -> None:
        super().__init__(call.job)
        self._call, self._blocks, self._record = call, blocks, record

    def write(self, paths: Paths, work: Workspace) -> Record:
        recording = self._call.recording
        peak = write_wav_blocks(paths["wav"], self._blocks, recording.rate, recording.frames, len(recording.channels))
        return self._record | {"peak": peak, "warnings": self._record["warnings"] + clipping_warnings(peak)}

    def samples(self) -> np.ndarray:
        """An array has nowhere to keep warnings, so they are logged."""
        for warning in self._record["warnings"]:
            logging.getLogger(__name__).warning(warning)
        samples = np.concatenate(list(self._blocks))
        return samples if self._call.has_channel_axis else samples[:, 0]
