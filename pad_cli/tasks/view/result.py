"""A scene as one HTML file that needs nothing else."""

import base64
import html
import json
import re
import shlex
import string
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from pad_cli.io.records import Record
from pad_cli.numerics.workspace import Workspace
from pad_cli.options.units import format_seconds, printable
from pad_cli.tasks.calls import Call
from pad_cli.tasks.job import Job
from pad_cli.tasks.result import TaskResult
from pad_cli.tasks.storing import Paths
from pad_cli.tasks.view.scene import Packed, Scene, scene_of

_FOLDER = Path(__file__).parent / "page"


def run(call: Call) -> Page:
    scene = scene_of(call.recording, call.settings, call.work)
    shown = {"auto_timescale_s": scene.content["auto"]["seconds"], "notes": scene.notes}
    record = {"input": scene.recording.described, **shown, "warnings": call.recording.warnings}
    return Page(call.job, _html_of(scene, call.job.name if call.job.source else "sound.wav"), record)


class Page(TaskResult):
    """The page of `pad view`, which a notebook shows inline."""

    def __init__(self, job: Job, text: str, record: Record) -> None:
        super().__init__(job)
        self.html, self._record = text, record

    def __repr__(self) -> str:
        return f"<Page of {printable(self.name)}, {len(self.html) / 1e6:.1f} MB>"

    def _repr_html_(self) -> str:
        frame = 'title="pad view" sandbox="allow-scripts" style="width: 100%; height: 720px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'

    def write(self, paths: Paths, work: Workspace) -> Record:
        paths["html"].write_text(self.html, encoding="utf-8", newline="\n")
        return self._record


def _html_of(scene: Scene, name: str) -> str:
    """`name` is the input as a command would be given it."""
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

    flags = [f"--{flag.replace('_', '-')} {_typed(value)}" for flag, value in scene.flags.items()]
    words = {"input": " ".join([_quoted(name), *flags]), "record": _quoted(f"pad_out/{Path(name).stem}.cascade.json")}
    content = numbered(scene.content) | {"words": words}
    content["arrays"] = [{"count": len(array.values), "step": array.step} for array in arrays]
    modules = {
        f"pad/{path.stem}": f"data:text/javascript;base64,{_base64(path.read_bytes())}"
        for path in sorted(_FOLDER.glob("*.js"))
    }
    return string.Template(_text("page.html")).substitute(
        title=html.escape(printable(Path(name).name)),
        facts=f"{format_seconds(scene.recording.duration_s)} at {scene.recording.rate:g} Hz",
        notes="".join(f"<li>{html.escape(printable(note))}</li>" for note in scene.notes),
        styles=_text("uplot/uPlot.min.css") + _text("page.css"),
        library=f"/* uPlot\n{_text('uplot/LICENSE')}*/\n{_text('uplot/uPlot.iife.min.js')}",
        modules=json.dumps({"imports": modules}),
        scene=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        arrays=_base64(zlib.compress(b"".join(map(_planes, arrays)), 4)),
    )


def _text(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _planes(array: Packed) -> bytes:
    """Differences are small, so their upper bytes, kept together, compress to almost nothing."""
    changes = np.diff(np.round(array.values / array.step).astype(np.int32), prepend=np.int32(0))
    folded = ((changes << 1) ^ (changes >> 31)).astype("<u4")
    return folded.view(np.uint8).reshape(-1, 4).T[:3].tobytes()


def _typed(value: Any) -> str:
    """A setting as its flag takes it."""
    if isinstance(value, tuple):
        return ("," if value and isinstance(value[0], tuple) else "-").join(map(_typed, value)) or '""'
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _quoted(path: str) -> str:
    """For the shell of this system, in which it can only be a name."""
    path = printable(f"./{path}" if path.startswith("-") else path)
    if sys.platform != "win32":
        return shlex.quote(path)
    if re.fullmatch(r"[\w./\\:-]+", path):
        return path
    # Double quotes serve both of its shells, but PowerShell would expand these within them.
    return "'" + re.sub("(['‘’])", r"\1\1", path) + "'" if re.search("[$`“”]", path) else f'"{path}"'
