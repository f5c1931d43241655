"""`pad events`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pad_cli.commands.command import Command, Job, scoped
from pad_cli.options import scopes
from pad_cli.options.settings import MOST_CHANNELS

if TYPE_CHECKING:
    from pad_cli.io.records import Record
    from pad_cli.numerics.workspace import Workspace

_FIGURES = ("events", "rate_hz", "articulation_rate_hz", "pauses", "pause_s", "npvi")


def _produce(job: Job, staging: Path, work: Workspace) -> Record:
    from pad_cli.io.audio import open_recording
    from pad_cli.io.outputs import write_events
    from pad_cli.pipeline.finding import find_events

    assert job.source
    with open_recording(job.source, job.settings, work) as recording:
        found = find_events(recording, job.settings, work)
    return {"input": recording.described} | write_events(found, job.staged_formats(staging), Path(job.name).name)


def _facts(record: Record) -> list[str]:
    counts, rates = (
        " and ".join(f"{channel[key]:{form}}" for channel in record["channels"])
        for key, form in (("events", "d"), ("rate_hz", ".3g"))
    )
    return [f"{counts} {record['settings']['find'].removesuffix('s' * (counts == '1'))}", f"{rates} a second"]


def _figure(channel: int, name: str, record: Record) -> object:
    return record["channels"][channel][name]


EVENTS = Command(
    "events",
    """Find syllables, or the notes and calls of animals, with nothing to tune.

\b
pad events talk.wav
pad events songs/ --find notes --write csv,raven
""",
    preset="none",
    prepare=scoped(scopes.event_values),
    produce=_produce,
    tag=".events",
    formats=("csv", "png", "textgrid", "audacity", "raven"),
    usual_formats=("csv", "png", "textgrid"),
    scope=scopes.EVENTS,
    columns={
        name + f"_ch{channel + 1}" * (channel > 0): partial(_figure, channel, name)
        for channel in range(MOST_CHANNELS)
        for name in _FIGURES
    },
    facts=_facts,
)
