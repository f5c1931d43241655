"""Reading written envelopes and carriers back, from a record or from WAVs."""

import contextlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pad_cli.errors import InputError, SettingsError
from pad_cli.io import records
from pad_cli.io.audio import open_frames
from pad_cli.io.ownership import is_own, owner_of
from pad_cli.io.records import wav_gain
from pad_cli.options.settings import Settings
from pad_cli.sound.banks import filterbank
from pad_cli.sound.tracks import Track
from pad_cli.tasks.combine import Factors


def open_factors(path: Path, stack: contextlib.ExitStack) -> Factors:
    """A record, or a WAV. Whatever is opened stays so as long as `stack` does."""
    if not records.is_record_name(path):
        track = _open_track(path, stack)
        return Factors(lambda: [track], lambda: track)
    record = records.read_record(path)
    if "unitless_wav_gain" not in record:
        raise InputError(f"{path}: a record of {record['command']} has no envelope and carrier")
    offsets = np.array([channel["offset"] for channel in record.get("channels", [{"offset": 0.0}])])
    stored, levels = partial(_stored_track, path, record, stack), records.settings_of(record).level_names
    return Factors(lambda: list(map(stored, levels)), lambda: stored("carrier"), offsets)


def _stored_track(path: Path, record: records.Record, stack: contextlib.ExitStack, name: str) -> Track:
    wav, settings = path.with_name(f"{path.stem}.{name}.wav"), records.settings_of(record)
    if not wav.exists() or wav.name not in record["outputs"]:
        raise InputError(f"{path}: {wav.name} is not beside it; run {record['command']} with --write wav")
    track = _open_wav(wav, wav_gain(name, settings), stack)
    return replace(
        track, name=str(path), bank=filterbank(settings, track.rate), channels=track.channels // (settings.bands or 1)
    )


def _open_track(path: Path, stack: contextlib.ExitStack) -> Track:
    """One of pad's with its gain undone and its bands known, or any other as it is."""
    owner, name = owner_of(path), path.stem.rpartition(".")[2]
    if owner and is_own(path):
        return replace(_stored_track(owner, records.read_record(owner), stack, name), name=str(path))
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
