"""Tables of stretches. Columns are found by their headings, and anything that could be read two ways is refused."""

import contextlib
import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pad_cli.io.labels.lines import TIME, Label, checked, is_named_in_words, read_line
from pad_cli.options.units import shown

_ROLES = {
    "start": "start|begin|beginning|onset|from|tmin|xmin|t1",
    "end": "end|stop|finish|offset|to|tmax|xmax|t2",
    "duration": "duration|dur|length|delta",
    # Over a sequence of files, Raven's start and end count from the first file, and this from the row's own.
    "file offset": "file offset",
}
_SECONDS_IN = {"": 1.0, "s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "min": 60.0, "minutes": 60.0}
_SECONDS_IN |= {"ms": 1e-3, "msec": 1e-3, "millis": 1e-3, "milliseconds": 1e-3, "ss msec": 1.0}  # The last is ELAN's.
# The headings of a label's own name, the likeliest first.
_NAMES = ("label", "name", "text", "annotation", "trial type", "trial", "condition", "description", "type")
_RECORDING = re.compile(r"(?:begin |sound |audio |wav )?(?:files?|file ?name|path|recording)")
_TIME_WORDS = re.compile(rf"\b(?:{_ROLES['duration']}|ms|msec|milliseconds|min|minutes|samples|frames)\b")
_SPREADSHEET_ERROR = re.compile(r"#(?:[A-ZÄÖÜ/0]+[!?]|N/?[AV]\b|##+[\t,;])")
# A row starts with a number, perhaps after a sign, a bullet or an empty cell. Anything else may be a title.
_ROW = re.compile(r"[^\w#]*\d")
_DELIMITERS = "\t;, "
# Tables round each column by itself.
_ROUNDING_S = 0.011


class _Column(NamedTuple):
    place: int
    seconds_in_unit: float

    def seconds(self, cells: Sequence[str]) -> float:
        text = cells[self.place] if self.place < len(cells) else ""
        if not re.fullmatch(TIME, text, re.IGNORECASE):
            raise ValueError(f"has {shown(text)} where a time belongs; write a plain number, such as 1.25")
        if self.seconds_in_unit < 1 and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
            raise ValueError(f"has {text}, whose comma may mark thousands or decimals; write it without")
        return float(text.replace(",", ".")) * self.seconds_in_unit


class _Row(NamedTuple):
    """`recording` is empty if the row names none. `origin_s` is where the recording starts in a sequence of files."""

    stretch: Label
    recording: str
    origin_s: float

    def shares_recording(self, other: _Row) -> bool:
        if self.recording and other.recording:
            return self.recording == other.recording
        return abs(self.origin_s - other.origin_s) <= _ROUNDING_S


@dataclass(frozen=True)
class _Heading:
    """`quoted` marks R's way of writing, in which the rows' quoted names have no heading."""

    names: list[str]
    delimiter: str
    columns: dict[str, _Column]
    quoted: bool

    def row(self, cells: list[str], quoted: bool) -> _Row:
        if any(cells[len(self.names) :]) and self._has_times(cells[1:]):
            if not (self.quoted and quoted and len(cells) == len(self.names) + 1):
                raise ValueError("has more cells than there are headings; give each column its heading")
            cells = cells[1:]
        times = {role: column.seconds(cells) for role, column in self.columns.items()}
        end = times["end"] if "end" in times else round(times["start"] + times["duration"], 12)
        if "duration" in times and abs(times["start"] + times["duration"] - end) > _ROUNDING_S:
            raise ValueError("has an end and a duration that disagree; remove one of those columns")
        named = dict(zip(self.names, cells, strict=False))
        start, end, text = checked(times["start"], end, next((named[name] for name in _NAMES if name in named), ""))
        recording = next((cell for name, cell in named.items() if _RECORDING.fullmatch(name)), "")
        if "file offset" not in times:
            return _Row(Label(start, end, text), recording, 0.0)
        origin_s = start - times["file offset"]
        return _Row(Label(times["file offset"], round(end - origin_s, 9), text), recording, origin_s)

    def _has_times(self, cells: Sequence[str]) -> bool:
        return all(c.place < len(cells) and re.fullmatch(TIME, cells[c.place], re.I) for c in self.columns.values())


def read_table(lines: Sequence[str]) -> list[Label]:
    """The rows under a heading, which may have titles above it; or with no heading, a stretch on each line."""
    for number, line in enumerate(lines, 1):
        if re.match(rf'[\s"]*(?:{TIME})[\s"]*[\s;,–-][\s"]*-?[\d.]', line, re.IGNORECASE):
            break
        with _at(number, line):
            heading = _heading(line)
        if heading:
            return list(_rows(lines, number, heading))
    return _headless(lines)


@contextlib.contextmanager
def _at(number: int, line: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, csv.Error) as error:
        raise ValueError(f"line {number}: {shown(line.strip())} {error}") from None


def _is_blank(line: str) -> bool:
    """Comments count, and so do the lines on which Audacity gives a label's frequencies."""
    line = line.replace('"', "").strip()
    return (line.startswith(("#", "\\")) and not _SPREADSHEET_ERROR.match(line)) or not line.strip(",; \t")


def _words(name: str) -> str:
    """'Begin Time (s)' and 'beginTime_s' both become 'begin time s'."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _heading(line: str) -> _Heading | None:
    text = re.sub(r"^\s*#[ ]*", "", line)  # numpy writes its heading as a comment.
    for delimiter in _DELIMITERS:
        # Among spaces, a unit in brackets belongs to the word before it.
        cells = re.sub(r"\s+(?=[(\[])", "", text).strip() if delimiter == " " else text
        names = [_words(name) for name in next(csv.reader([cells], delimiter=delimiter, skipinitialspace=True), [])]
        found = {role: _columns(names, words) for role, words in _ROLES.items()}
        if not (found["start"] and (found["end"] or found["duration"])):
            continue
        if delimiter == " " and not text.lstrip().startswith('"') and {"from", "to", "time"} & set(names[1:]) - {"to"}:
            continue  # More likely a sentence, or headings of several words.
        for role in (
            role for role, columns in found.items() if len({c.seconds_in_unit for c in columns}) < len(columns)
        ):
            raise ValueError(f"has more than one column that could be the {role}; rename or remove the others")
        columns = {
            role: max(columns, key=lambda c: c.seconds_in_unit == 1) for role, columns in found.items() if columns
        }
        if any(name.startswith("file offset") for name in names) and "file offset s" not in names:
            raise ValueError("has a file offset that may not be in seconds; call it 'File Offset (s)', or remove it")
        bare = [len(names[column.place].replace(" time", "").split()) == 1 for column in columns.values()]
        if any(bare) and {column.seconds_in_unit for column in columns.values()} != {1.0}:
            raise ValueError("gives a unit for only some of its times; add it to each heading")
        return _Heading(names, delimiter, columns, text.lstrip().startswith('"'))
    return None


def _columns(names: Sequence[str], words: str) -> list[_Column]:
    pattern = rf"(?:time |t )?(?:{words})(?: ?time)?(?: in)? ?({'|'.join(_SECONDS_IN)})"
    matches = (re.fullmatch(pattern, name) for name in names)
    return [_Column(place, _SECONDS_IN[match[1]]) for place, match in enumerate(matches) if match]


def _rows(lines: Sequence[str], first: int, heading: _Heading) -> Iterator[Label]:
    body = [re.sub(r"\s+", " ", line).strip() if heading.delimiter == " " else line for line in lines[first:]]
    body = ["" if _is_blank(line) else line for line in body]
    reader = csv.reader(body, delimiter=heading.delimiter, skipinitialspace=True, strict=True)
    cure = "keep the rows of one"
    if "begin time s" in heading.names and "file offset" not in heading.columns:
        cure = f"in Raven add the measurement File Offset, then {cure}"
    known: _Row | None = None
    while reader.line_num < len(body):
        line = body[reader.line_num]
        with _at(first + reader.line_num + 1, line):
            cells = [cell.strip() for cell in next(reader)]
            if len(cells) == 1 and [*heading.columns.values()] == [_Column(0, 1.0), _Column(1, 1.0)]:
                cells = re.split(r"(?<=\d)[–-]\s*|\s+(?:–\s*|-\s+)?", cells[0])  # A row that was added by hand.
            if cells and [_words(cell) for cell in cells] != heading.names:
                row = heading.row(cells, line.lstrip().startswith('"'))
                if known and not row.shares_recording(known):
                    raise ValueError(f"is about another recording than the rows above; {cure}")
                if row.recording or not known:
                    known = row
                yield row.stretch


def _headless(lines: Sequence[str]) -> list[Label]:
    filled = [(number, line) for number, line in enumerate(lines, 1) if not _is_blank(line)]
    rows = [line for _, line in filled if _ROW.match(line)]
    delimiter = next((d for d in _DELIMITERS if rows and d in rows[0].strip()), " ")
    among_words = any(map(is_named_in_words, rows))
    stretches: list[Label] = []
    for number, line in filled:
        with _at(number, line):
            if stretches or _ROW.match(line) or _SPREADSHEET_ERROR.search(line):
                stretches += read_line(line, among_words)
            elif not rows or delimiter in line.strip(" \t,;") or _TIME_WORDS.search(_words(line)):
                raise ValueError("is not a heading that pad knows; call the columns start and end, in seconds")
    return stretches
