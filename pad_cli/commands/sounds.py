"""`pad vocode` and `pad denoise`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pad_cli.commands.command import Command, Job, Request, scoped
from pad_cli.options import scopes
from pad_cli.options.settings import MAIN, VOCODER_CARRIERS, Option, Settings, options

if TYPE_CHECKING:
    from pad_cli.frontend.selection import Recording
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.numerics.workspace import Workspace
    from pad_cli.pipeline.sounds import Made

# A sound that touched full scale may pass it by a rounding error.
FULL_SCALE = 1.00001


def _write(made: Made, recording: Recording, job: Job, staging: Path) -> Record:
    from pad_cli.io.wav import wav_writer

    peak = 0.0
    with wav_writer(
        job.staged_formats(staging)["wav"], recording.rate, recording.frames, len(recording.channels)
    ) as write:
        for block in made.blocks:
            peak = max(peak, float(block.max()), -float(block.min()))
            write(block)
    loud = [f"it peaks at {peak:.3g} times full scale. The float WAV holds that, but players will clip it"]
    return made.record | {"peak": peak, "warnings": made.record["warnings"] + loud * (peak > FULL_SCALE)}


def _prepare_vocoding(preset: Preset, flags: dict[str, Any], _has_input: bool) -> Request:
    from pad_cli.api.requests import vocoder_settings

    settings = vocoder_settings(preset, flags.pop("carrier", None), flags)
    donor = settings.vocoder_carrier
    return Request(settings, files={} if donor in VOCODER_CARRIERS else {"carrier": Path(str(donor))})


def _vocode(job: Job, staging: Path, work: Workspace) -> Record:
    from pad_cli.io.audio import open_recording
    from pad_cli.pipeline.sounds import vocoded

    assert job.source
    with contextlib.ExitStack() as stack:
        recording = stack.enter_context(open_recording(job.source, job.settings, work))
        donor = job.open_further("carrier", Settings(), work, stack)
        return _write(vocoded(recording, donor, job.settings, work), recording, job, staging)


def _denoise(job: Job, staging: Path, work: Workspace) -> Record:
    from pad_cli.io.audio import open_recording
    from pad_cli.pipeline.sounds import denoised

    assert job.source
    with open_recording(job.source, job.settings, work) as recording:
        return _write(denoised(recording, job.settings, work), recording, job, staging)


VOCODE = Command(
    "vocode",
    """Put each band's envelope on noise, on a tone, or on another recording. By default, 8 bands at 50 Hz.

\b
pad vocode sentences/ --bands 4 --timescale 160Hz
pad vocode talk.wav --carrier tone --spacing greenwood
pad vocode talk.wav --carrier music.wav --method hilbert
""",
    preset="none",
    prepare=_prepare_vocoding,
    produce=_vocode,
    tag=".vocoded",
    formats=("wav",),
    scope=scopes.VOCODING,
    own={
        "carrier": Option(
            options()["vocoder_carrier"].parse,
            "noise (default), tone, or a recording.",
            MAIN,
            "KIND|FILE",
            VOCODER_CARRIERS,
        )
    },
    columns={"peak": lambda record: record["peak"]},
    facts=lambda record: [f"{len(record['band_hz'])} bands on {Path(record['settings']['vocoder_carrier']).name}"],
)

DENOISE = Command(
    "denoise",
    """Take the background noise out of a recording, over the whole spectrum.

\b
pad denoise interviews/
pad denoise talk.wav --noise-from 0-0.5
""",
    preset="none",
    prepare=scoped(scopes.denoising_values),
    produce=_denoise,
    tag=".denoised",
    formats=("wav",),
    scope=scopes.DENOISING,
    columns={"noise": lambda record: record["channels"][0]["noise"]},
    facts=lambda record: [f"noise of RMS {record['channels'][0]['noise']:.2g}"],
)
