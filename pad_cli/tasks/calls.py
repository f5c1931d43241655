"""A task's recordings, opened for it: streamed from files for a command, or held in memory for Python."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pad_cli.errors import InputError, SettingsError
from pad_cli.io.audio.memory import of_array, of_file
from pad_cli.io.audio.recording import open_recording
from pad_cli.io.presets import Preset
from pad_cli.io.records import Record
from pad_cli.numerics.workspace import Workspace, available_cores
from pad_cli.options.settings import DEFAULT_OUT, Settings
from pad_cli.sound.selection import Recording
from pad_cli.tasks.job import Job
from pad_cli.tasks.keywords import Audio
from pad_cli.tasks.labels import for_recording
from pad_cli.tasks.result import TaskResult
from pad_cli.tasks.storing import Paths
from pad_cli.tasks.task import INPUT, Inputs, Task


@dataclass(frozen=True)
class Call:
    """What a task's `run` is given.

    Attributes:
        recordings: By their roles.
        streams: Whether the result is written while its files are open. Otherwise it must outlive its inputs.
        has_channel_axis: Whether arrays in the result have one.
    """

    job: Job
    recordings: Mapping[str, Recording]
    work: Workspace
    streams: bool = False
    has_channel_axis: bool = False

    @property
    def settings(self) -> Settings:
        return self.job.settings

    @property
    def recording(self) -> Recording:
        return self.recordings[INPUT]


def run_streaming(job: Job, paths: Paths, work: Workspace) -> Record:
    """Run a job on its files, write its result to `paths`, and return that part of the record."""
    with contextlib.ExitStack() as stack:
        recordings = {}
        for role, path in _files(job).items():
            with _blaming(None if role == INPUT else f"its {role} {path}"):
                recordings[role] = stack.enter_context(open_recording(path, _selection(job, role), work))
        return job.task.run(Call(job, recordings, work, streams=True)).write(paths, work)


def run_in_memory(
    task: Task,
    preset: Preset,
    options: Mapping[str, Any],
    others: Mapping[str, Audio | None],
    sound: Audio | None = None,
    sample_rate: float | None = None,
) -> TaskResult:
    """Of the `others`, a file is an option as it is for the command, and an array has the sound's rate."""
    named = {role: other for role, other in others.items() if isinstance(other, str | os.PathLike)}
    arrays = {role: other for role, other in others.items() if role not in named and other is not None}
    has_input = sound is not None or task.inputs is Inputs.MANY
    request, recordings = task.request(preset, {**options, **named}, has_input), {}
    job = Job(task, request, request.stem, None, Path(DEFAULT_OUT), request.stem, from_memory=bool(arrays))
    job = replace(job, request=for_recording(request, Path(sound) if isinstance(sound, str | os.PathLike) else None))
    if isinstance(sound, str | os.PathLike):
        if sample_rate is not None:
            raise InputError("a file has its own sample rate; leave that out, and give a preset as preset=")
        job = replace(job, name=os.fspath(sound), source=Path(sound), stem=Path(sound).stem)
    elif has_input:
        job = replace(job, name="sound", stem="sound", from_memory=True)
        recordings[INPUT] = of_array(sound, sample_rate, _selection(job, INPUT))
    elif arrays:
        raise SettingsError(f"{', '.join(arrays)} goes with a sound; give that too")
    for role, path in _files(job).items():
        with _blaming(str(path)):
            recordings[role] = of_file(path, _selection(job, role))
    recordings |= {
        role: of_array(array, recordings[INPUT].rate, _selection(job, role)) for role, array in arrays.items()
    }

    several = len(recordings[INPUT].channels) > 1 if job.source else np.ndim(sound) == 2 and not job.settings.channel  # type: ignore[arg-type]
    job = job.with_whole_paths() if job.files_read else job
    return task.run(Call(job, recordings, Workspace(available_cores()), has_channel_axis=several))


def _files(job: Job) -> dict[str, Path]:
    further = {role: path for role, path in job.request.files.items() if role in job.task.opens}
    return ({INPUT: job.source} if job.source else {}) | further


def _selection(job: Job, role: str) -> Settings:
    return job.task.opens[role](job.settings) if role in job.task.opens else job.settings


@contextlib.contextmanager
def _blaming(name: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}" if name else str(error)) from None
