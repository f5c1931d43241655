"""Reading written envelopes and carriers back, from a record or from WAVs."""

import contextlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pad_cli.analysis.mixing import Track
from pad_cli.errors import InputError, SettingsError
from pad_cli.io import records
from pad_cli.io.audio import open_frames
from pad_cli.io.staging import NEW_RECORD, OLD_RECORD, staging_folder
from pad_cli.options.settings import Settings
from pad_cli.pipeline.plan import filterbank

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


def maker_of(path: Path) -> str | None:
    """The command that wrote this WAV, if it is a new sound of pad's."""
    record = (
        records.record_at(path.with_suffix(".json")) if path.name.endswith((".vocoded.wav", ".denoised.wav")) else None
    )
    return record["command"] if record and path.name in record["outputs"] else None


def wav_gain(track: str, settings: Settings) -> float:
    """Tracks with no unit are stored quieter: the carrier, and each level but the slowest."""
    has_units = track in ("envelope", "residual", f"level{settings.levels}")
    return 1.0 if has_units else records.UNITLESS_WAV_GAIN


@dataclass(frozen=True)
class Stored:
    """A result on disk. Its WAVs stay open as long as `stack` does."""

    path: Path
    record: records.Record
    settings: Settings
    stack: contextlib.ExitStack

    @staticmethod
    def open(path: Path, stack: contextlib.ExitStack) -> Stored:
        record = records.read_record(path)
        if record["command"] not in ("demodulate", "cascade", "synth"):
            raise InputError(f"{path}: a record of {record['command']} has no envelope and carrier")
        return Stored(path, record, records.settings_of(record), stack)

    @property
    def offsets(self) -> np.ndarray:
        return np.array([channel["offset"] for channel in self.record.get("channels", [{"offset": 0.0}])])

    def envelopes(self) -> list[Track]:
        return [self.track(name) for name in self.settings.level_names]

    def track(self, name: str) -> Track:
        wav = self.path.with_name(f"{self.path.stem}.{name}.wav")
        if not wav.exists() or wav.name not in self.record["outputs"]:
            raise InputError(f"{self.path}: {wav.name} is not beside it; run {self.record['command']} with --write wav")
        track = _open_wav(wav, wav_gain(name, self.settings), self.stack)
        bank = filterbank(self.settings, track.rate)
        return replace(track, name=str(self.path), bank=bank, channels=track.channels // (self.settings.bands or 1))


def open_track(path: Path, stack: contextlib.ExitStack) -> Track:
    """A WAV: one of pad's with its gain undone and its bands known, or any other as it is."""
    owner, name = owner_of(path), path.stem.rpartition(".")[2]
    if owner and is_own(path):
        return replace(Stored.open(owner, stack).track(name), name=str(path))
    if owner and name.startswith("level"):
        raise SettingsError(
            f"{path}: only its record, {owner.name}, says whether it is stored at 1/16; put that beside it"
        )
    return _open_wav(path, wav_gain(name, Settings()) if owner else 1.0, stack)


def _open_wav(path: Path, gain: float, stack: contextlib.ExitStack) -> Track:
    try:
        source = stack.enter_context(open_frames(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    read = source.read
    assert read
    return Track(str(path), source.rate, source.frames, source.channels, None, lambda *span: read(*span) / gain)
