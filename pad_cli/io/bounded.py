"""Reading the small files that people type or pad writes, under a cap on their size."""

from pathlib import Path

from pad_cli.errors import SettingsError


def read_small(path: Path, most_bytes: int) -> bytes:
    """All of a file, which is refused if it is larger than any of its kind."""
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    if len(content) > most_bytes:
        raise SettingsError(f"{path}: larger than {most_bytes >> 10} KiB, so it is not the file that was meant")
    return content
