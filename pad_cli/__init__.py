"""Probabilistic amplitude demodulation: split a sound into a slow, positive envelope and a fast carrier.

Each function takes a file's path, or (time,) or (time, channel) samples with their rate. `preset` is a built-in name, a
YAML file or a record. Options are keyword arguments with the names of the flags and preset keys, such as
`timescale="50ms"` or `band_range=(50, 5000)`. They take numbers, or the text that the command line takes.
"""

import importlib
import logging
from typing import TYPE_CHECKING, Any

from pad_cli.errors import InputError, OutputError, PadError, SettingsError
from pad_cli.version import __version__

if TYPE_CHECKING:
    from pad_cli.jobs.corpus import process
    from pad_cli.tasks.combine import combine
    from pad_cli.tasks.compare import compare
    from pad_cli.tasks.compare.result import Comparison
    from pad_cli.tasks.denoise import denoise
    from pad_cli.tasks.envelope import cascade, demodulate
    from pad_cli.tasks.envelope.result import Result
    from pad_cli.tasks.events import events
    from pad_cli.tasks.events.result import Events
    from pad_cli.tasks.job import Outcome
    from pad_cli.tasks.spectrum import spectrum
    from pad_cli.tasks.spectrum.result import Spectrum
    from pad_cli.tasks.synth import synth
    from pad_cli.tasks.synth.result import Synthetic
    from pad_cli.tasks.view import view
    from pad_cli.tasks.view.result import Page
    from pad_cli.tasks.vocode import vocode

# The modules of the names that are not a task's function, in the folder of its own name.
_HOMES = {
    "Comparison": "tasks.compare.result",
    "Events": "tasks.events.result",
    "Outcome": "tasks.job",
    "Page": "tasks.view.result",
    "Result": "tasks.envelope.result",
    "Spectrum": "tasks.spectrum.result",
    "Synthetic": "tasks.synth.result",
    "cascade": "tasks.envelope",
    "demodulate": "tasks.envelope",
    "process": "jobs.corpus",
}

__all__ = [
    "Comparison",
    "Events",
    "InputError",
    "Outcome",
    "OutputError",
    "PadError",
    "Page",
    "Result",
    "SettingsError",
    "Spectrum",
    "Synthetic",
    "__version__",
    "cascade",
    "combine",
    "compare",
    "demodulate",
    "denoise",
    "events",
    "process",
    "spectrum",
    "synth",
    "view",
    "vocode",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())  # Only the commands print.


def __getattr__(name: str) -> Any:
    """Import on first use, so that `pad --help` does not wait for numpy."""
    if name not in __all__:
        raise AttributeError(f"module 'pad_cli' has no attribute {name!r}")
    module = _HOMES.get(name, f"tasks.{name}")
    return getattr(importlib.import_module(f"pad_cli.{module}"), name)


def __dir__() -> list[str]:
    return __all__
