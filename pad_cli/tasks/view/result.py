"""A scene as one HTML file that needs nothing else."""

import base64
import html
import json
import string
import zlib
from pathlib import Path
from typing import Any

from pad_cli.io.records import Record
from pad_cli.numerics.workspace import Workspace
from pad_cli.options.units import format_seconds, printable
from pad_cli.tasks.calls import Call
from pad_cli.tasks.job import Job
from pad_cli.tasks.result import TaskResult
from pad_cli.tasks.storing import Paths
from pad_cli.tasks.view.packing import Packed
from pad_cli.tasks.view.scene import Scene, scene_of

_FOLDER = Path(__file__).parent / "page"
# All the charts fit in a frame this high.
_FRAME_PIXELS = 1480


def run(call: Call) -> Page:
    job = call.job
    is_piped = job.source and job.name == "stdin" and job.source.name != job.name
    scene = scene_of(call.recording, job, "-" if is_piped else job.name if job.source else None, call.work)
    shown = {"auto_timescale_s": scene.content["auto"]["seconds"], "notes": scene.notes}
    record = {"input": scene.recording.described, **shown, "warnings": scene.warnings}
    return Page(job, _html_of(scene, Path(job.name).name), record)


class Page(TaskResult):
    """The page of `pad view`, which a notebook shows inline."""

    def __init__(self, job: Job, text: str, record: Record) -> None:
        super().__init__(job)
        self.html, self._record = text, record

    def __repr__(self) -> str:
        return f"<Page of {printable(self.name)}, {len(self.html) / 1e6:.1f} MB>"

    def _repr_html_(self) -> str:
        """A notebook that is not trusted strips the frame and the style, which leaves the advice."""
        frame = f'title="pad view" sandbox="allow-scripts" style="width: 100%; height: {_FRAME_PIXELS}px; border: 0"'
        advice = "To see the page of pad view, trust this notebook or run this cell again."
        hidden = "<style>.pad-advice { display: none }</style>"
        return f'{hidden}<p class="pad-advice">{advice}</p><iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'

    def write(self, paths: Paths, work: Workspace) -> Record:
        paths["html"].write_text(self.html, encoding="utf-8", newline="\n")
        return self._record


def _html_of(scene: Scene, name: str) -> str:
    numbers: dict[int, int] = {}
    arrays: list[Packed] = []

    def numbered(value: Any) -> Any:
        if isinstance(value, Packed):
            if numbers.setdefault(id(value), len(arrays)) == len(arrays):
                arrays.append(value)
            return numbers[id(value)]
        if isinstance(value, dict):
            return {key: numbered(item) for key, item in value.items()}
        return [numbered(item) for item in value] if isinstance(value, list) else value

    content = numbered(scene.content)
    content["arrays"] = [{"count": len(array.values), "step": array.step} for array in arrays]
    modules = {
        f"pad/{path.stem}": f"data:text/javascript;base64,{_base64(path.read_bytes())}"
        for path in sorted(_FOLDER.glob("*.js"))
    }
    return string.Template(_text("page.html")).substitute(
        title=html.escape(printable(name)),
        facts=f"{format_seconds(scene.recording.duration_s)} at {scene.recording.rate:g} Hz",
        notes="".join(f"<li>{html.escape(printable(note))}</li>" for note in scene.notes),
        styles=_text("uplot/uPlot.min.css") + _text("page.css"),
        library=f"/* uPlot\n{_text('uplot/LICENSE')}*/\n{_text('uplot/uPlot.iife.min.js')}",
        modules=json.dumps({"imports": modules}),
        scene=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        arrays=_base64(zlib.compress(b"".join(map(Packed.planes, arrays)), 4)),
    )


def _text(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
