"""The JSON record that goes with every result."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pad_cli.errors import SettingsError
from pad_cli.io.bounded import read_small
from pad_cli.numerics.signals import spread
from pad_cli.options.settings import Settings, parse_options
from pad_cli.version import __version__

Record = dict[str, Any]

# Raised only with a migration from the one before.
FORMAT = 2
# At unit variance a track would play 20 dB over full scale. A power of two is exact in floating point.
UNITLESS_WAV_GAIN = 1 / 16

_MOST_BYTES = 64 << 20
# A fingerprint reads all of a file up to 16 MiB, and that much of a larger one.
_FINGERPRINT_BLOCK, _FINGERPRINT_BLOCKS = 1 << 16, 256
# These describe one file, not a model.
_NOT_REPEATED = ("start", "duration", "noise_from")


def plain(value: Any) -> Any:
    """As it would be after a trip through a record."""
    return json.loads(json.dumps(asdict(value) if isinstance(value, Settings) else value))


def is_record_name(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def head(command: str) -> Record:
    return {"format": FORMAT, "pad_version": __version__, "command": command}


def write_record(path: Path, record: Record) -> None:
    path.write_text(json.dumps(record, indent=2, allow_nan=False) + "\n", encoding="ascii", newline="\n")


def read_record(path: Path) -> Record:
    try:
        record = json.loads(read_small(path, _MOST_BYTES))
    except SettingsError:
        raise
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid JSON ({error})") from None
    shapes = {"format": int, "pad_version": str, "command": str, "settings": dict, "outputs": list}
    if not isinstance(record, dict) or not all(isinstance(record.get(key), kind) for key, kind in shapes.items()):
        raise SettingsError(f"{path}: not a record that pad wrote")
    if record["format"] > FORMAT:
        raise SettingsError(f"{path}: written by pad {record['pad_version']}, in a newer format; upgrade pad")
    if record["format"] == 1:  # It was made with a constant offset and smooth edges, before either was a choice.
        record["settings"] = {"baseline": "none", "edges": "smooth"} | record["settings"]
    return record


def record_at(path: Path) -> Record | None:
    """None where there is no file, or one that pad did not write."""
    try:
        return read_record(path)
    except SettingsError:
        return None


def outputs_of(record: Record, stem: str) -> list[str]:
    """The files that go with a record. One that was edited cannot claim any outside its folder, or of another stem."""
    names = (name for name in record["outputs"] if isinstance(name, str))
    return [name for name in names if name == Path(name).name and name.startswith((f"{stem}.", f"{stem}_stim."))]


def fingerprint(path: Path) -> str:
    """A file's size and a checksum, to tell whether someone has changed it."""
    size, checksum = path.stat().st_size, 0
    with path.open("rb") as file:
        for start, stop in spread(size, _FINGERPRINT_BLOCK, _FINGERPRINT_BLOCKS):
            file.seek(start)
            checksum = zlib.crc32(file.read(stop - start), checksum)
    return f"{size}:{checksum:08x}"


def proves(record: Record, path: Path) -> bool:
    """Whether a file is an output of this record, and its fingerprint shows that it is unchanged."""
    stored = record.get("fingerprints", {}).get(path.name)
    return bool(stored) and path.is_file() and stored == fingerprint(path)


def is_as_written(record: Record, path: Path) -> bool:
    """The same, but where an old record has no fingerprint, any content will do."""
    if path.name not in record["outputs"] or not path.is_file():
        return False
    return proves(record, path) if record.get("fingerprints", {}).get(path.name) else path.stat().st_size > 0


def settings_of(record: Record) -> Settings:
    return Settings(**parse_options(record["settings"]))


def as_preset(record: Record) -> dict[str, Any]:
    """The run's model, with what it learned, and without what described only its input."""
    values = {name: value for name, value in record["settings"].items() if name not in _NOT_REPEATED}
    if values.get("gaps") != "nan":
        values.pop("gaps", None)
    if range_hz := record.get("options", {}).get("range"):  # The time-scale came from this, so it is what is repeated.
        values["spectrum_range"] = range_hz
    channels = record.get("channels")
    learned = (
        [entry.get("learned", {}) for entry in channels if isinstance(entry, dict)] if type(channels) is list else []
    )
    return values | {"learned": learned if any(learned) else None}


def wav_gain(track: str, settings: Settings) -> float:
    """Tracks with no unit are stored quieter: the carrier, and each level but the slowest."""
    has_units = track in ("envelope", "residual", f"level{settings.levels}")
    return 1.0 if has_units else UNITLESS_WAV_GAIN
