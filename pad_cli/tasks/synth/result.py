"""A draw from the model, with its truth."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pad_cli.errors import SettingsError
from pad_cli.io.canvas import LEVELS, SOUND, Outline, page
from pad_cli.io.records import UNITLESS_WAV_GAIN, Record, wav_gain
from pad_cli.io.wav import write_wav_blocks
from pad_cli.model.synthesis import Draw, Recipe, draw
from pad_cli.numerics.workspace import Workspace
from pad_cli.options.settings import Settings
from pad_cli.options.units import AUTO, format_seconds
from pad_cli.tasks.calls import Call
from pad_cli.tasks.envelope.plan import model_of
from pad_cli.tasks.job import Job
from pad_cli.tasks.result import TabularResult
from pad_cli.tasks.storing import Paths

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_RATE, _USUAL_S = 16000, 5.0
_MOST_DRAWN_SAMPLES = 1 << 24


def run(call: Call) -> Synthetic:
    recipe = recipe_of(call.settings, call.job.request.options["carrier"])
    return Synthetic(call.job, draw(recipe, np.random.default_rng(call.settings.seed)))


def recipe_of(settings: Settings, carrier: str | None) -> Recipe:
    """For a draw from the settings' model, with this kind of carrier in place of the model's own."""
    rate, kind = settings.synth_rate or _USUAL_RATE, carrier or settings.carrier
    frames = max(round(rate * (settings.duration or _USUAL_S)), 2)
    if frames > _MOST_DRAWN_SAMPLES:
        raise SettingsError(
            f"a draw has at most {_MOST_DRAWN_SAMPLES} samples, which is {_MOST_DRAWN_SAMPLES // rate} s here"
        )
    if settings.learns_timescales or settings.noise == AUTO or kind == "ar":
        raise SettingsError("a draw has nothing to learn from, so it cannot be combined with auto or with carrier ar")
    return Recipe(model_of(settings), kind, rate, frames, float(settings.noise or 0))


class Synthetic(TabularResult):
    """samples = envelope × carrier, plus any noise. `envelopes` has the envelope's levels, fastest first."""

    def __init__(self, job: Job, drawn: Draw) -> None:
        super().__init__(job)
        self.samples, self.sample_rate, self.carrier = drawn.samples, drawn.sample_rate, drawn.carrier
        self.envelope, self.envelopes = drawn.envelope, drawn.envelopes

    def __repr__(self) -> str:
        return f"<Synthetic: {format_seconds(len(self.samples) / self.sample_rate)} at {self.sample_rate:g} Hz>"

    def write(self, paths: Paths, work: Workspace) -> Record:
        tracks = {"envelope": self.envelope, **self._columns()}
        for name, path in paths.items():
            gain = 1 if name == "samples" else wav_gain(name, self.settings)
            write_wav_blocks(path, [gain * tracks[name]], self.sample_rate, len(self.samples), 1)
        return {"unitless_wav_gain": UNITLESS_WAV_GAIN, "sample_rate": self.sample_rate, "frames": len(self.samples)}

    def _draw(self, path: Path | None) -> Figure:
        with page(path, "A draw from the model, and its true envelope", [[2.5]]) as sheet:
            (axes,) = sheet.row(2.5)
            Outline.of(self.samples).draw(axes, 0, 1 / self.sample_rate, SOUND)
            Outline.of(self.envelope).draw(axes, 0, 1 / self.sample_rate, LEVELS[0])
            axes.set(xlabel="Time (s)", ylabel="Amplitude")
        return sheet.figure

    def _columns(self) -> Mapping[str, Any]:
        levels = dict(zip(self.settings.level_names, self.envelopes, strict=True))
        times_s = np.arange(len(self.samples)) / self.sample_rate
        return {"time_s": times_s, "samples": self.samples, **levels, "carrier": self.carrier}
