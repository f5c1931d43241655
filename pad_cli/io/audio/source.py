"""What the two decoders have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

import numpy as np

from pad_cli.errors import InputError

CHANGED = "the file changed while it was read; run again when it is complete"
CUT_SHORT = "the file is cut short; what is there was used"
BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Source:
    """An open file. Samples come as (frames, channels).

    Attributes:
        frames: Its length. Without `read` this is only a guess, for only decoding tells.
        blocks: All of it, in order.
        read: Any span, if the samples can be read where they lie.
        warnings: What is wrong with the file. Running through `blocks` may add to them.
    """

    rate: int
    channels: int
    frames: int
    blocks: Iterator[np.ndarray]
    read: Callable[[int, int], np.ndarray] | None
    warnings: list[str]


def check_track(number: int | None, count: int = 1) -> None:
    if number is not None and number > count:
        raise InputError(f"there is no track {number}; it has {count} sound track{'s' * (count > 1)}, counted from 1")


def open_input(path: Path) -> FileIO:
    try:
        return path.open("rb", buffering=0)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
