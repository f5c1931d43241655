"""What a command is, one input's work under it, and how that ended."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pad_cli.errors import InputError
from pad_cli.options.scopes import Scope
from pad_cli.options.settings import ENDINGS, EVENTS, FORMATS, Option, Settings, options

if TYPE_CHECKING:
    from contextlib import ExitStack

    from pad_cli.frontend.selection import Recording
    from pad_cli.io.presets import Preset, Values
    from pad_cli.io.records import Record
    from pad_cli.numerics.workspace import Workspace


class Inputs(Enum):
    MANY = "files, folders, or standard input"
    ONE_OR_NONE = "one file, if any"
    NONE = "no file"


@dataclass(frozen=True)
class Request:
    """What a call asks for, whatever its inputs.

    Attributes:
        options: The command's own, beyond the settings, as JSON holds them.
        files: Further files that it reads, by the name of their option.
        stem: What the outputs are called, where there is no input.
    """

    settings: Settings
    options: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    stem: str = ""


def by_format(job: Job) -> list[str]:
    return [job.output(ENDINGS.get(kind, kind)) for kind in job.settings.write]


def scoped(combine: Callable[[Values, Values], Values]) -> Callable[[Preset, dict[str, Any], bool], Request]:
    """The `prepare` of a command that asks only for settings, and has its own way to them from a preset and flags."""

    def prepare(preset: Preset, flags: dict[str, Any], _has_input: bool) -> Request:
        from pad_cli.io.presets import scoped_settings

        return Request(scoped_settings(preset, flags, combine))

    return prepare


@dataclass(frozen=True)
class Command:
    """Everything that is particular to one command.

    Attributes:
        preset: The default one, for the help.
        prepare: From a preset, the flags and whether there is an input, to a request. It raises SettingsError.
        produce: Fills a job's staging folder, and returns its part of the record.
        outputs: The names of what a job writes, but for the record.
        tag: What its outputs' names have after the stem.
        formats: What `--write` may name.
        usual_formats: What it writes unless that is given, if not all of them.
        own: Its options beyond the settings. One with a setting's name takes that setting's place.
        without: The settings that it has no flag for, by name or by panel. It has all the others.
        scope: The only settings that it has, if it has few.
        columns: Its own columns in summary.csv, each read from a record. One that no record has is left out.
        facts: What is said of a single result, on its first line.
        report: What is printed below that.
        opens: Whether its one output is opened in the browser, when it is run from a terminal.
        summarise: Writes these formats about all of a batch's records. It returns their record's body, and a line.
    """

    name: str
    help: str
    preset: str
    prepare: Callable[[Preset, dict[str, Any], bool], Request]
    produce: Callable[[Job, Path, Workspace], Record]
    outputs: Callable[[Job], list[str]] = by_format
    inputs: Inputs = Inputs.MANY
    tag: str = ""
    formats: tuple[str, ...] = ("csv", "png")
    usual_formats: tuple[str, ...] = ()
    scope: Scope | None = None
    own: Mapping[str, Option] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    columns: Mapping[str, Callable[[Record], object]] = field(default_factory=dict)
    facts: Callable[[Record], list[str]] = lambda _: []
    report: Callable[[Record], str] | None = None
    opens: bool = False
    summarise: Callable[[dict[str, Path], Sequence[Record]], tuple[Record, str]] | None = None

    @property
    def flags(self) -> dict[str, Option]:
        without = {*self.without, EVENTS}
        settings = {
            name: option
            for name, option in options().items()
            if option.panel and (name in self.scope.keys if self.scope else not {name, option.panel} & without)
        }
        if len(self.formats) == 1:
            settings.pop("write", None)
        if "write" in settings:
            text = f"Any of {', '.join(self.formats)}. Default: {','.join(self.usual_formats or self.formats)}."
            settings["write"] = replace(settings["write"], help=text, words=self.formats)
        return dict(self.own) | {name: option for name, option in settings.items() if name not in self.own}


@dataclass(frozen=True)
class Job:
    """`name` is the input as the user knows it. Outputs go in `folder` and start with `stem`."""

    command_name: str
    request: Request
    name: str
    source: Path | None
    folder: Path
    stem: str
    force: bool = False

    @property
    def command(self) -> Command:
        """By name, so that a job can be sent to another process."""
        from pad_cli.commands import COMMANDS

        return COMMANDS[self.command_name]

    @property
    def settings(self) -> Settings:
        return self.request.settings

    def open_further(self, option: str, settings: Settings, work: Workspace, stack: ExitStack) -> Recording | None:
        """The recording that this option names, if any. It stays open as long as the stack."""
        from pad_cli.io.audio import open_recording

        if not (path := self.request.files.get(option)):
            return None
        try:
            return stack.enter_context(open_recording(path, settings, work))
        except InputError as error:
            raise InputError(f"its {option} {path}: {error}") from None

    def output(self, ending: str) -> str:
        return f"{self.stem}{self.command.tag}.{ending}"

    def staged(self, staging: Path, name: str) -> Path:
        """Where an output is written before it is moved into place."""
        return staging / name.removeprefix(f"{self.stem}.")

    def staged_formats(self, staging: Path) -> dict[str, Path]:
        return {kind: self.staged(staging, self.output(ENDINGS.get(kind, kind))) for kind in self.settings.write}

    def writing(self, formats: tuple[str, ...]) -> Job:
        return replace(self, request=replace(self.request, settings=replace(self.settings, write=formats)))

    def formats_of(self, names: Collection[str]) -> tuple[str, ...]:
        """Those that have a file among these."""
        return tuple(k for k in FORMATS if k in self.command.formats and set(self.writing((k,)).outputs) & set(names))

    @property
    def record_path(self) -> Path:
        return self.folder / self.output("json")

    @property
    def outputs(self) -> list[str]:
        return self.command.outputs(self)


@dataclass(frozen=True)
class Outcome:
    """How one input ended. `record` is the content of the JSON at `record_path`, unless it failed with `error`."""

    input: str
    status: Literal["done", "skipped", "failed"]
    record_path: Path
    record: Record | None = None
    error: str | None = None

    @staticmethod
    def failure(job: Job, error: object) -> Outcome:
        return Outcome(job.name, "failed", job.record_path, error=str(error))
