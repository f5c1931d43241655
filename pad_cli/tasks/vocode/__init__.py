"""`pad vocode`."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from pad_cli.options.resolve import with_band_edges
from pad_cli.options.settings import MAIN, VOCODER_CARRIERS, Option, Settings, Values, options
from pad_cli.tasks.keywords import Audio, BandOptions, spelled_out
from pad_cli.tasks.task import Request, Task

if TYPE_CHECKING:
    import numpy as np

    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record as Record


# Speech through eight bands is about as clear as it gets, and 50 Hz keeps its consonants without its pitch.
_USUAL = {"vocoder_carrier": "noise", "timescale": 0.02, "bands": 8, "write": ("wav",)}


@spelled_out
def vocode(
    samples: Audio,
    sample_rate: float | None = None,
    preset: Preset = None,
    carrier: Audio | None = None,
    **options: Unpack[BandOptions],
) -> np.ndarray:
    """Each band's envelope on "noise", on "tone", or on another sound: a file, or samples at the same rate."""
    return VOCODE.call(preset, options, samples, sample_rate, carrier=carrier).samples()


def _prepare(preset: Preset, flags: Values, _has_input: bool) -> Request:
    flags.setdefault("vocoder_carrier", flags.pop("carrier", None))
    settings = VOCODE.settings_from(preset, flags, lambda stored, given: _USUAL | with_band_edges(stored | given))
    donor = settings.vocoder_carrier
    return Request(settings, files={} if donor in VOCODER_CARRIERS else {"carrier": Path(str(donor))})


VOCODE = Task(
    "vocode",
    """Put each band's envelope on noise, on a tone, or on another recording. By default, 8 bands at 50 Hz.

\b
pad vocode sentences/ --bands 4 --timescale 160Hz
pad vocode talk.wav --carrier tone --spacing greenwood
pad vocode talk.wav --carrier music.wav --method hilbert
""",
    preset="none",
    prepare=_prepare,
    engine="pad_cli.tasks.vocode.vocoding",
    opens={"carrier": lambda _: Settings()},
    tag=".vocoded",
    formats=("wav",),
    only=("vocoder_carrier", *BandOptions.__annotations__),
    helps={"bands": "How many bands. Default: 8.", "band_range": "The bands' range in Hz. Default: 50-8000."},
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
