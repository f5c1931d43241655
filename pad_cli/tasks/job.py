"""One input's work under a task, and how that ended."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pad_cli.options.settings import ENDINGS, FORMATS, Settings
from pad_cli.tasks.task import Request, Task

if TYPE_CHECKING:
    from pad_cli.io.records import Record

# Of each file: its number, its size and when it was last written, or None if it is not there.
type Stamps = list[tuple[int, int, int] | None]


@dataclass(frozen=True)
class Job:
    """`name` is the input as the user knows it. Outputs go in `folder` and start with `stem`.

    A job `from_memory` has read something that is in no file, so no stored result counts as the same.
    """

    task: Task
    request: Request
    name: str
    source: Path | None
    folder: Path
    stem: str
    force: bool = False
    from_memory: bool = False

    @property
    def settings(self) -> Settings:
        return self.request.settings

    @property
    def files_read(self) -> list[Path]:
        return [path for path in (self.source, *self.request.files.values()) if path]

    def stamps(self) -> Stamps:
        """They change when a file that it reads does."""
        found = (os.stat(path) if os.path.exists(path) else None for path in self.files_read)
        return [status and (status.st_ino, status.st_size, status.st_mtime_ns) for status in found]

    def with_whole_paths(self) -> Job:
        request = replace(self.request, files={name: path.absolute() for name, path in self.request.files.items()})
        return replace(
            self, request=request, source=self.source and self.source.absolute(), folder=self.folder.absolute()
        )

    def output(self, kind: str) -> str:
        """The name of its file of this format, or with this ending."""
        return f"{self.stem}{self.task.tag}.{ENDINGS.get(kind, kind)}"

    @property
    def outputs(self) -> list[str]:
        return list(self.task.outputs(self).values())

    @property
    def record_path(self) -> Path:
        return self.folder / self.output("json")

    def writing(self, formats: tuple[str, ...]) -> Job:
        return replace(self, request=replace(self.request, settings=replace(self.settings, write=formats)))

    def formats_of(self, names: Collection[str]) -> tuple[str, ...]:
        """Those that have a file among these."""
        return tuple(k for k in FORMATS if k in self.task.formats and set(self.writing((k,)).outputs) & set(names))


@dataclass(frozen=True)
class Outcome:
    """How one input ended. `record` is the content of the JSON at `record_path`, unless it failed with `error`.

    `notices` name the files that were set aside or left, because someone had changed them.
    """

    input: str
    status: Literal["done", "skipped", "failed"]
    record_path: Path
    record: Record | None = None
    error: str | None = None
    notices: tuple[str, ...] = ()

    def log_notices(self) -> None:
        for notice in self.notices:
            logging.getLogger(__name__).warning(notice)

    @staticmethod
    def failure(job: Job, error: object) -> Outcome:
        return Outcome(job.name, "failed", job.record_path, error=str(error))
