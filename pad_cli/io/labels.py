"""Audacity's label files: a start, an end and a name on each line."""

import json
import re
from pathlib import Path

from pad_cli.errors import SettingsError
from pad_cli.io.bounded import read_small
from pad_cli.units import shown

_MOST_BYTES = 16 << 20
_TIME = r"\d+(?:[.,]\d*)?(?:e[+-]?\d+)?|\.\d+"
_POINT_TIME = r"\d+(?:\.\d*)?(?:e[+-]?\d+)?|\.\d+"
# Audacity writes tabs, and decimal commas in some languages. People add spaces, dashes and semicolons. Where commas
# separate, they cannot be decimal too, so a third number after them makes the line ambiguous.
_LINES = (
    re.compile(rf"({_TIME})(?:\s*[;–-]\s*|\s+)({_TIME})(?:[\s;].*)?", re.IGNORECASE),
    re.compile(rf"({_POINT_TIME})\s*,\s*({_POINT_TIME})(?:,?|,\s*[^\d\s].*)", re.IGNORECASE),
    re.compile(r"(\d*\.\d+)\s*,\s*(\d*\.?\d+)\s*,.*"),
)
_SPREADSHEET_ERROR = re.compile(r"#(?:[A-ZÄÖÜ/0]+[!?]|N/?[AV]\b|##+[\t,;])")


def read_labels(path: Path) -> list[tuple[float, float]]:
    """The labelled regions in seconds. Comments, headings with no digits, and frequency lines are passed over."""
    content = read_small(path, _MOST_BYTES)
    regions, passed_over = [], False
    for number, line in enumerate(content.decode(json.detect_encoding(content), "replace").splitlines(), 1):
        line = line.replace('"', "").strip()
        if (line.startswith(("#", "\\")) and not _SPREADSHEET_ERROR.match(line)) or not line.strip(",;"):
            continue
        if not re.search(r"\d", line):
            passed_over = True
            continue
        match = next(filter(None, (pattern.fullmatch(line) for pattern in _LINES)), None)
        where = f"{path}, line {number}: {shown(line)}"
        if not match:
            raise SettingsError(f"{where} is not a label; write the start and the end in seconds, with a tab between")
        start, end = (float(time.replace(",", ".")) for time in match.groups())
        if start >= end:
            cause = "marks a point, not a stretch" if start == end else "ends before it starts"
            raise SettingsError(f"{where} {cause}; give it a later end")
        regions.append((start, end))
    if passed_over and not regions:
        raise SettingsError(f"{path}: no line has a start and an end in seconds, as a label file does")
    return regions
