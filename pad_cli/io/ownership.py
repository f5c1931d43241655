"""Telling the WAVs that pad wrote from a user's recordings."""

import re
from pathlib import Path

from pad_cli.io import records
from pad_cli.io.staging import NEW_RECORD, OLD_RECORD, staging_folder

_TRACK_WAV = re.compile(r"(.+)\.(envelope|carrier|residual|level[2-5])\.wav")


def owner_of(path: Path) -> Path | None:
    """Where the record would be, if a WAV is named as pad names its tracks."""
    match = _TRACK_WAV.fullmatch(path.name)
    return path.with_name(f"{match[1]}.json") if match else None


def is_own(path: Path) -> bool:
    """Whether pad wrote this WAV: its record lists it, or one that a killed run left in the staging folder does."""
    owner = owner_of(path)
    places = [owner, *(staging_folder(owner) / name for name in (NEW_RECORD, OLD_RECORD))] if owner else []
    return any(record and path.name in record["outputs"] for record in map(records.record_at, places))


def record_of_sound(path: Path) -> records.Record | None:
    """Of a WAV that is a new sound of pad's: vocoded, denoised or drawn."""
    places = (path.with_suffix(ending) for ending in (".json", ".truth.json") if path.suffix == ".wav")
    return next((found for found in map(records.record_at, places) if found and path.name in found["outputs"]), None)
