"""What every result can do in a notebook."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pad_cli.errors import OutputError, PadError, SettingsError
from pad_cli.io import records
from pad_cli.io.staging import NEW_RECORD, publish, staged
from pad_cli.options.settings import DEFAULT_OUT, Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# From the ending of a file's name to where it is written.
Place = Callable[[str], Path]


class Presentable(ABC):
    """`name` is that of the file that it came from, if any."""

    settings: Settings
    name: str

    @abstractmethod
    def plot(self) -> Figure:
        """The command's picture, as a Matplotlib figure."""

    def to_pandas(self) -> Any:
        """The command's table, as a DataFrame."""
        try:
            import pandas
        except ImportError:
            raise PadError("to_pandas needs pandas; install it with: pip install pandas") from None
        return pandas.DataFrame(self._columns())

    def save(
        self, folder: str | os.PathLike[str] = DEFAULT_OUT, name: str | None = None, force: bool = False
    ) -> list[Path]:
        """Write the command's files, and return their paths. Without `force`, none may be there already."""
        stem = Path(self.name).stem if name is None else name
        if not stem or Path(stem).name != stem:
            raise SettingsError(f"name: {stem!r} is not a plain file name")
        record_path, targets = Path(folder) / f"{stem}{self._tag}.json", {}
        try:
            with staged(record_path) as staging:

                def place(ending: str) -> Path:
                    targets[staging / f"file{ending}"] = Path(folder) / f"{stem}{ending}"
                    return staging / f"file{ending}"

                body = self._write(place)
                written = {path: target for path, target in targets.items() if path.exists()}
                for path in (*written.values(), record_path):
                    if os.path.lexists(path) and not force:
                        raise OutputError(f"{path} is there already; give force=True to replace it, or another name")
                fingerprints = {target.name: records.fingerprint(path) for path, target in written.items()}
                made = {
                    "settings": records.plain(self.settings),
                    "outputs": list(fingerprints),
                    "fingerprints": fingerprints,
                }
                records.write_record(staging / NEW_RECORD, records.head(self._kind) | made | body)
                publish(staging, record_path, written, [])
        except OSError as error:
            raise OutputError(f"cannot write to {folder}: {error.strerror or error}") from None
        return [*written.values(), record_path]

    @property
    @abstractmethod
    def _kind(self) -> str:
        """The command that it is a result of."""

    @property
    def _tag(self) -> str:
        return {"demodulate": "", "synth": ".truth"}.get(self._kind, f".{self._kind}")

    @abstractmethod
    def _columns(self) -> Mapping[str, Any]: ...

    @abstractmethod
    def _write(self, place: Place) -> records.Record: ...
