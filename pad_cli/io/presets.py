"""Presets, built in or a user's own, and flags, as checked values."""

import functools
import os
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from pad_cli.errors import SettingsError
from pad_cli.io import records
from pad_cli.io.bounded import read_small
from pad_cli.io.labels import find_labels, read_labels
from pad_cli.options.settings import Values, parse_options
from pad_cli.options.units import looks_numeric, nearest, shown

Preset = str | os.PathLike[str] | None

_FOLDER = Path(__file__).parent.parent / "presets"
_MOST_BYTES = 128 << 10
_NOTHING = ("", "~", "null", "none")


@functools.cache
def preset_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def built_in_preset(name: str) -> Path:
    names = preset_names()
    if name.lower() not in names:
        raise SettingsError(f"unknown preset {shown(name)}; {nearest(name, names)}")
    return _FOLDER / f"{name.lower()}.yaml"


def find_preset(preset: str | os.PathLike[str]) -> Path:
    """A built-in name comes before a file of that name, so that a script means the same in any folder."""
    path, built_in = Path(preset), isinstance(preset, str) and preset.lower() in preset_names()
    if not built_in and (path.suffix or len(path.parts) > 1 or os.path.exists(path)):
        return path
    return built_in_preset(str(preset))


def read_preset(path: Path) -> dict[str, Any]:
    """The checked values of a YAML preset or of a record. A built-in one is read once."""
    return dict(_read_built_in(path)) if path.parent == _FOLDER else _read_preset(path)


@functools.cache
def _read_built_in(path: Path) -> dict[str, Any]:
    return _read_preset(path)


def _read_preset(path: Path) -> dict[str, Any]:
    content = records.as_preset(records.read_record(path)) if records.is_record_name(path) else _read_yaml(path)
    for key in ("noise_from", "vocoder_carrier"):
        if isinstance(source := content.get(key), str) and os.path.isfile(path.parent / source):
            content[key] = path.parent / source
    try:
        return parse_options(_with_labels(content, path.parent))
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def preset_values(preset: Preset) -> Values:
    return {} if preset is None else read_preset(find_preset(preset))


def flag_values(flags: Values) -> Values:
    return parse_options(_with_labels(flags, Path()))


def _with_labels(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With `gaps` read, if it names a label file."""
    gaps = values.get("gaps")
    if not isinstance(gaps, str | os.PathLike) or str(gaps).strip().lower() == "nan":
        return values
    if found := find_labels(os.fspath(gaps), folder):
        return values | {"gaps": read_labels(*found)}
    if isinstance(gaps, str) and looks_numeric(gaps):
        return values
    return values | {"gaps": read_labels(folder / gaps)}  # A pipe, or a file that is not there.


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text, so that a preset is read just as flags are, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = Counter(key.value for key, _ in node.value if isinstance(key.value, str))
        for name in (name for name, count in names.items() if count > 1):
            raise yaml.YAMLError(f"{shown(name)} is given twice; keep one")
        return super().construct_mapping(node, deep)


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(read_small(path, _MOST_BYTES), _TextLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        raise SettingsError(f"{path}, line {mark.line + 1 if mark else 1}: not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from None
    if not isinstance(content, dict):
        raise SettingsError(f"{path}: a preset is lines of 'key: value', with a space after the colon")
    return {key: None if _is_unset(key, value) else value for key, value in content.items()}


def _is_unset(key: Any, value: Any) -> bool:
    """For a baseline, none is a choice and not the default."""
    word = value.strip().lower() if isinstance(value, str) else None
    return word in _NOTHING and (str(key).strip().lower(), word) != ("baseline", "none")
