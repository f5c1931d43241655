"""What a task declares, and how a preset and flags become a request for it."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pad_cli.errors import SettingsError
from pad_cli.options.resolve import OWNERS, checked, surviving
from pad_cli.options.settings import Option, Settings, Values, options

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.tasks.calls import Call
    from pad_cli.tasks.job import Job, Outcome
    from pad_cli.tasks.result import TaskResult

# The role of a task's main recording. Any others have the names of their options.
INPUT = "input"
# These options take labels. In a file's name, NAME stands for each recording's.
_LABELLED, NAME = ("gaps", "within", "given"), "{name}"


class Inputs(Enum):
    MANY = "files, folders, or standard input"
    ONE_OR_NONE = "one file, if any"
    NONE = "no file"


@dataclass(frozen=True)
class Request:
    """What a call asks for, whatever its inputs.

    Attributes:
        options: The task's own, beyond the settings, as JSON holds them.
        files: Further files that it reads, by the name of their option.
        stem: What the outputs are called, where there is no input.
        beside: The patterns of label files that are still to be read for each recording, by their option.
    """

    settings: Settings
    options: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    stem: str = ""
    beside: dict[str, str] = field(default_factory=dict)


def by_format(job: Job) -> dict[str, str]:
    return {kind: job.output(kind) for kind in job.settings.write}


@dataclass(frozen=True)
class Corpus:
    """Files about all of a batch's results.

    Attributes:
        write: From the outcomes, by the folder that each was found in, to their record's body.
        detail: What is said of that record.
        for_each_folder: Whether each of several folders gets its own too.
    """

    write: Callable[[Mapping[str, Sequence[Outcome]], Mapping[str, Path]], Record]
    detail: Callable[[Record], str]
    outputs: Callable[[Job], dict[str, str]] = by_format
    for_each_folder: bool = False


@dataclass(frozen=True)
class Task:
    """Everything that is particular to one task.

    Attributes:
        preset: The default one, for the help.
        prepare: From a preset, the flags and whether there is an input, to a request. It raises SettingsError.
        engine: The module whose `run(call)` returns the result. It is imported when it is first needed.
        opens: For each recording's role, the settings that select its samples. The input's are the request's own.
        outputs: The names of a job's files but for the record, by the keys that its result's `write` gets.
        tag: What those names have after the stem.
        formats: What `--write` may name.
        usual_formats: What it writes unless that is given, if not all of them.
        own: Its options beyond the settings. One with a setting's name takes that setting's place.
        only: The only settings that it has, if it has few.
        without: Or else the settings that it has no flag for, by name or by panel.
        helps: Its own words for settings whose meaning or default is its own.
        columns: Its own columns in the summary, each read from a record. One that no record has is left out.
        facts: What is said of a single result, on its first line.
        report: What is printed below that.
        is_page: Whether its one output is opened in the browser, when it is run from a terminal.
        corpus: What it writes about a whole batch.
    """

    name: str
    help: str
    preset: str
    prepare: Callable[[Preset, Values, bool], Request]
    engine: str
    opens: Mapping[str, Callable[[Settings], Settings]] = field(default_factory=dict)
    outputs: Callable[[Job], dict[str, str]] = by_format
    inputs: Inputs = Inputs.MANY
    tag: str = ""
    formats: tuple[str, ...] = ("csv", "png")
    usual_formats: tuple[str, ...] = ()
    own: Mapping[str, Option] = field(default_factory=dict)
    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    helps: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, Callable[[Record], object]] = field(default_factory=dict)
    facts: Callable[[Record], list[str]] = lambda _: []
    report: Callable[[Record], str] | None = None
    is_page: bool = False
    corpus: Corpus | None = None

    def __reduce__(self) -> tuple[Callable[[str], Task], tuple[str]]:
        """By name, so that a job can be sent to another process."""
        return _listed, (self.name,)

    @cached_property
    def flags(self) -> dict[str, Option]:
        without = {*self.without, *OWNERS}
        settings = {
            name: replace(option, help=self.helps[name]) if name in self.helps else option
            for name, option in options().items()
            if option.panel and (name in self.only if self.only else not {name, option.panel} & without)
        }
        if len(self.formats) == 1:
            settings.pop("write", None)
        if "write" in settings:
            text = f"Any of {', '.join(self.formats)}. Default: {','.join(self.usual_formats or self.formats)}."
            settings["write"] = replace(settings["write"], help=text, words=self.formats)
        return dict(self.own) | {name: option for name, option in settings.items() if name not in self.own}

    def request(self, preset: Preset, flags: Mapping[str, Any], has_input: bool = True) -> Request:
        named = {name: flags[name] for name in _LABELLED if name in self.flags and flags.get(name) is not None}
        beside = {name: str(value) for name, value in named.items() if NAME in str(value)}
        request = self.prepare(preset, {**flags, "gaps": None} if "gaps" in beside else dict(flags), has_input)
        if beside and not has_input:
            raise SettingsError(f"{NAME} stands for a recording's name; give a recording too")
        request = replace(request, beside=beside)
        for name in sorted(named.keys() - {"gaps", *beside}):
            from pad_cli.tasks.labels import with_labels

            request = with_labels(request, name, named[name])
        # Python can name any setting, and the command only those that it has a flag for.
        for name in (name for name, value in flags.items() if value is not None and name != "write"):
            if name in options() and options()[name].panel and name not in self.flags:
                raise SettingsError(f"{name} is not an option of {self.name}")
        if isinstance(request.settings.noise_from, str):
            request = replace(request, files=request.files | {"noise_from": Path(request.settings.noise_from)})
        for name, path in request.files.items():
            if not path.is_file():
                raise SettingsError(f"{name}: there is no file {path}")
        if set(request.settings.write) <= set(self.formats):
            return request
        if flags.get("write") is not None:
            listed = " and ".join(", ".join(self.formats).rsplit(", ", 1))
            raise SettingsError(f"write: {self.name} writes only {listed}")
        usual = self.usual_formats or self.formats  # The preset's were another task's.
        return replace(request, settings=replace(request.settings, write=usual))

    def settings_from(self, preset: Preset, flags: Values, combine: Callable[[Values, Values], Values]) -> Settings:
        """For a task that has `only` some settings. `combine` gets the preset's values and the flags', both parsed.

        A preset's other keys are passed over, so that one made for `demodulate` lends its range or its time-scale.
        """
        from pad_cli.io.presets import flag_values, preset_values

        given = flag_values(flags)
        for name in given.keys() - self.only:
            raise SettingsError(f"{name} is not an option of {self.name}")
        stored = surviving(preset_values(preset), given)
        return checked(combine({name: value for name, value in stored.items() if name in self.only}, given))

    def run(self, call: Call) -> TaskResult:
        return pkgutil.resolve_name(self.engine).run(call)

    def call(self, preset: Preset, options: Mapping[str, Any], *sound: Any, **others: Any) -> Any:
        """From Python. `sound` is a path or samples, and a rate. `others` are further recordings, by their roles."""
        from pad_cli.tasks.calls import run_in_memory

        return run_in_memory(self, preset, options, others, *sound)


def _listed(name: str) -> Task:
    from pad_cli.tasks import TASKS

    return TASKS[name]
