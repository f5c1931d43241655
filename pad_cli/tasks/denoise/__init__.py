"""`pad denoise`."""

from typing import TYPE_CHECKING, Unpack

from pad_cli.options.settings import Values
from pad_cli.options.units import AUTO
from pad_cli.tasks.keywords import Amount, Audio, NoiseOptions, spelled_out
from pad_cli.tasks.task import Request, Task

if TYPE_CHECKING:
    import numpy as np

    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record as Record


# A little of the noise is left. It masks the ripples that would otherwise be heard as tones.
_USUAL = {"noise": AUTO, "reduction": 24.0, "write": ("wav",)}


class DenoiseOptions(NoiseOptions, total=False):
    reduction: Amount


@spelled_out
def denoise(
    samples: Audio, sample_rate: float | None = None, preset: Preset = None, **options: Unpack[DenoiseOptions]
) -> np.ndarray:
    """The samples without their background noise."""
    return DENOISE.call(preset, options, samples, sample_rate).samples()


def _prepare(preset: Preset, flags: Values, _has_input: bool) -> Request:
    return Request(DENOISE.settings_from(preset, flags, lambda stored, given: _USUAL | stored | given))


DENOISE = Task(
    "denoise",
    """Take the background noise out of a recording, over the whole spectrum.

\b
pad denoise interviews/
pad denoise talk.wav --noise-from 0-0.5
""",
    preset="none",
    prepare=_prepare,
    engine="pad_cli.tasks.denoise.denoiser",
    tag=".denoised",
    formats=("wav",),
    only=tuple(DenoiseOptions.__annotations__),
    helps={"noise": "The RMS of the background, if it is white. Default: auto, which measures it."},
    columns={"noise": lambda record: record["channels"][0]["noise"]},
    facts=lambda record: [f"noise of RMS {record['channels'][0]['noise']:.2g}"],
)
