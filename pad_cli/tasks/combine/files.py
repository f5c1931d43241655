"""From stored envelopes and carriers to a sound file."""

import contextlib
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pad_cli.errors import InputError, OutputError, SettingsError
from pad_cli.io.records import is_record_name, read_record
from pad_cli.io.staging import whole_file
from pad_cli.io.wav import write_wav_blocks
from pad_cli.tasks.combine import NOISE, combined
from pad_cli.tasks.combine.stored import open_factors

_NORMALISED_PEAK = 0.9


def combine_files(
    envelopes: Sequence[Path],
    carrier: str | None,
    out: Path,
    drop: Sequence[int],
    seed: int,
    normalise: bool,
    force: bool,
) -> dict[str, Any]:
    """Write the product, and describe it. With no `carrier`, the one envelope is a record, which is rebuilt."""
    if out.suffix.lower() != ".wav":
        raise SettingsError(f"out: {out} must end in .wav")
    with contextlib.ExitStack() as stack:
        paths = [*envelopes, *([Path(carrier)] if carrier and carrier != NOISE else [])]
        factors = [open_factors(path, stack) for path in paths]
        listed = [p.with_name(name) for p in paths if is_record_name(p) for name in read_record(p)["outputs"]]
        if os.path.realpath(out) in map(os.path.realpath, [*paths, *listed]):
            raise OutputError(f"{out} is one of the inputs; give another -o")
        if os.path.lexists(out) and not force:
            raise OutputError(f"{out} is there already; give --force to replace it, or another -o")
        donor = factors.pop() if len(factors) > len(envelopes) else carrier
        sound, blocks = combined(factors, donor, drop, seed)
        gain = _NORMALISED_PEAK / (max(np.abs(block).max() for block in blocks()) or 1.0) if normalise else 1.0
        try:
            with whole_file(out) as path:
                peak = write_wav_blocks(
                    path, (gain * block for block in blocks()), sound.rate, sound.frames, sound.channels
                )
                if not math.isfinite(peak):
                    raise InputError("an envelope or the carrier has samples that are not numbers")
        except OSError as error:
            raise OutputError(f"cannot write {out}: {error.strerror}; try another -o") from None
    return {"output": str(out), "duration_s": sound.frames / sound.rate, "peak": peak, "gain": float(gain)}
