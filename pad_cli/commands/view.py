"""`pad view`."""

from pathlib import Path
from typing import TYPE_CHECKING

from pad_cli.commands.command import Command, Job, scoped
from pad_cli.options import scopes

if TYPE_CHECKING:
    from pad_cli.io.records import Record
    from pad_cli.numerics.workspace import Workspace


def _produce(job: Job, staging: Path, work: Workspace) -> Record:
    from pad_cli.io.audio import open_recording
    from pad_cli.io.page import page_of
    from pad_cli.pipeline.scene import opening_settings, scene_of

    assert job.source
    with open_recording(job.source, opening_settings(job.settings), work) as recording:
        scene = scene_of(recording, job.settings, work)
    job.staged_formats(staging)["html"].write_text(page_of(scene, job.name), encoding="utf-8", newline="\n")
    shown = {"auto_timescale_s": scene.content["auto"]["seconds"], "notes": scene.notes}
    return {"input": scene.recording.described, **shown, "warnings": recording.warnings}


VIEW = Command(
    "view",
    """See and hear a demodulation in your browser, and choose the time-scale by eye and ear.

\b
pad view talk.wav
pad view night.wav --start 10min --find notes
""",
    preset="none",
    prepare=scoped(scopes.viewing_values),
    produce=_produce,
    tag=".view",
    formats=("html",),
    scope=scopes.VIEWING,
    columns={"timescale_s": lambda record: record["auto_timescale_s"]},
    facts=lambda record: ["an excerpt"] * any("excerpt," in note for note in record["notes"]),
    opens=True,
)
