"""Stretches of time from label files: tables with headings, Audacity's lines, and Praat's TextGrids."""

import json
import os
from pathlib import Path

from pad_cli.errors import SettingsError
from pad_cli.io.bounded import read_small
from pad_cli.io.labels.lines import Label
from pad_cli.io.labels.tables import read_table
from pad_cli.io.labels.textgrids import read_textgrid

_MOST_BYTES = 16 << 20


def find_labels(name: str, folder: Path) -> tuple[Path, str | None] | None:
    """The file and the tier that `FILE` or `FILE:TIER` names, if there is such a file."""
    colons = [index for index, character in enumerate(name) if character == ":"]
    for end in (len(name), *reversed(colons)):
        if os.path.isfile(folder / name[:end]):
            return folder / name[:end], name[end + 1 :] or None
    return None


def read_labels(path: Path, tier: str | None = None) -> list[tuple[float, float]]:
    """Each labelled stretch once, in seconds."""
    return list(dict.fromkeys((label.start_s, label.end_s) for label in read_named(path, tier)))


def read_named(path: Path, tier: str | None = None) -> list[Label]:
    """Each label once. What lies before 0 is cut off."""
    content = read_small(path, _MOST_BYTES)
    lines = content.decode(json.detect_encoding(content), "replace").replace("\N{MINUS SIGN}", "-").splitlines()
    try:
        stretches = _stretches(lines, tier)
    except ValueError as error:
        raise SettingsError(f"{path}{', ' if str(error).startswith('line') else ': '}{error}") from None
    return list(dict.fromkeys(Label(max(0.0, start), end, name) for start, end, name in stretches if end > 0))


def _stretches(lines: list[str], tier: str | None) -> list[Label]:
    head = "".join(lines[:3])
    if "ooBinaryFile" in head or "chronological TextGrid" in head:
        raise ValueError("a binary or chronological TextGrid; in Praat, choose Save as text file")
    if "ooTextFile" in head:
        return read_textgrid(lines, tier)
    if tier:
        raise ValueError("only a TextGrid has tiers; leave out the colon and what follows it")
    return read_table(lines)
