"""The command behind each part of the page. A part is made from that command's own request, so the two agree."""

import json
import os
import re
import shlex
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pad_cli.options.settings import DEFAULT_OUT, Values
from pad_cli.options.units import printable
from pad_cli.tasks.envelope import CASCADE
from pad_cli.tasks.task import Request, Task

# The page puts the levels that are switched off in place of this.
_LEVELS = "LEVELS"
# A folder's name has the values of these flags, and a short code for any others.
_NAMING = ("timescale", "timescales", "edges", "method", "find")


@dataclass(frozen=True)
class Commands:
    """Each is a list of pieces, between which a line may break. Without a file's `name`, they are Python's.

    `selection` has the flags that choose the sound. `gaps_file` is what its gaps were read from, if anything.
    """

    name: str | None
    rate: float
    selection: Values
    gaps_file: str | None = None

    def request(self, task: Task, flags: Values) -> Request:
        return task.request(None, self.selection | flags)

    def words(self, task: Task, flags: Values) -> list[str]:
        given = self.selection | ({"gaps": self.gaps_file} if self.gaps_file else {}) | flags
        given = {name: _typed(name, value) for name, value in given.items()}
        if self.name is None:
            arguments = [f"{name}={json.dumps(value)}" for name, value in given.items()]
            *pieces, last = f"pad_cli.{task.name}(samples", f"{self.rate:.12g}", *arguments
            return [*(f"{piece}," for piece in pieces), f"{last})"]
        typed = [f"--{name.replace('_', '-')} {_quoted(value)}" for name, value in given.items()]
        return [f"pad {task.name}", _quoted(self.name), *typed, f"-o {self._folder(flags)}"]

    def combining(self, flags: Values) -> list[str]:
        """Of the cascade with these flags, without some levels."""
        if self.name is None:
            first, *middle, last = self.words(CASCADE, flags)
            return [f"pad_cli.combine({first}", *middle, f"{last},", f"drop=[{_LEVELS}])"]
        folder, stem = self._folder(flags), "stdin" if self.name == "-" else Path(self.name).stem
        made = _quoted(f"{folder}/{stem}.without-{_LEVELS}.wav")
        return ["pad combine", _quoted(f"{folder}/{stem}.cascade.json"), f'--drop "{_LEVELS}"', f"-o {made}"]

    def _folder(self, flags: Values) -> str:
        """Named after the choice, so that no result is in the way of another's."""
        parts = [_typed(name, value).replace(",", "-") for name, value in flags.items() if name in _NAMING]
        if others := {name: value for name, value in (self.selection | flags).items() if name not in _NAMING}:
            parts.append(f"{zlib.crc32(repr(others).encode()):08x}"[:4])
        return f"{DEFAULT_OUT}/{'_'.join(parts) or 'plain'}"


def _typed(name: str, value: Any) -> str:
    """A setting as its flag takes it."""
    if isinstance(value, tuple):
        is_list = name == "timescales" or (value and isinstance(value[0], tuple))
        return ("," if is_list else "-").join(_typed(name if name == "timescales" else "", part) for part in value)
    if not isinstance(value, float):
        return str(value)
    if name.startswith("timescale"):
        return f"{1000 * value:.12g}ms" if value < 1 else f"{value:.12g}s"
    return f"{value:.12g}"


def _quoted(text: str) -> str:
    """For the shell of this system, in which it can only be one word, and no flag."""
    text = f"./{text}" if re.match(r"-[^\d.]|-.*\.[a-zA-Z]", text) else text
    if sys.platform != "win32":
        if printable(text) == text:
            return shlex.quote(text)
        spelt = (
            chr(byte) if 32 <= byte < 127 and chr(byte) not in "'\\" else f"\\x{byte:02x}" for byte in os.fsencode(text)
        )
        return f"$'{''.join(spelt)}'"
    if re.fullmatch(r"[\w./\\:-]+", text):
        return text
    # Double quotes serve both of its shells, but PowerShell would expand these within them.
    return "'" + re.sub("(['‘’])", r"\1\1", text) + "'" if re.search("[$`“”]", text) else f'"{text}"'
