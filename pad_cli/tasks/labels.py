"""The options that name a label file, which may lie beside each recording and be called after it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pad_cli.errors import SettingsError
from pad_cli.io.labels import find_labels, read_named
from pad_cli.io.labels.lines import Label
from pad_cli.io.presets import flag_values
from pad_cli.tasks.task import NAME, Request


def with_labels(request: Request, name: str, value: Any, folder: Path = Path()) -> Request:
    """With one such option read. The labels themselves are stored, so a corrected file counts as another setting."""
    found = find_labels(os.fspath(value), folder) if isinstance(value, str | os.PathLike) else None
    if name == "gaps":
        labels = read_named(*found) if found else []
        return replace(request, settings=replace(request.settings, **flag_values({name: [one[:2] for one in labels]})))
    try:
        labels = read_named(*found) if found else [Label(*span) for span in flag_values({"gaps": value})["gaps"]]
    except (SettingsError, TypeError) as error:
        raise SettingsError(f"{name}: {str(error).removeprefix('gaps: ')}") from None
    return replace(request, options=request.options | {name: sorted(labels)})


def for_recording(request: Request, source: Path | None) -> Request:
    """With the label files that lie beside it."""
    for name, pattern in request.beside.items():
        if source is None:
            raise SettingsError(f"{name}: {NAME} stands for a file's name, and an array has none")
        if not find_labels(own := pattern.replace(NAME, source.stem), source.parent):
            raise SettingsError(f"{name}: there is no file {source.parent / own}")
        request = with_labels(request, name, own, source.parent)
    return request
