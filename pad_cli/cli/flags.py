"""The flags that commands share. Those for settings are made from `Settings`, and are None unless given."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from pad_cli import units
from pad_cli.settings import CARRIER_MODELS, FITS, FORMATS, MAIN, METHODS, Option, options

Command = TypeVar("Command", bound=Callable[..., None])

RUNNING = "Running"
_WORDS = {"method": METHODS, "write": FORMATS, "carrier": CARRIER_MODELS, "fit": FITS}


def preset_names() -> list[str]:
    from pad_cli.io import presets

    return presets.preset_names()


def preset_flag(default: str) -> Any:
    text = f"A built-in preset (see pad presets), a YAML file or a record. Default: {default}."
    return typer.Option("--preset", metavar="NAME|FILE", help=text, rich_help_panel=MAIN, autocompletion=preset_names)


Inputs = Annotated[list[str], typer.Argument(metavar="INPUT", help="Audio files, folders, or - for standard input.")]
Out = Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="Where to write.", rich_help_panel=MAIN)]
Force = Annotated[
    bool, typer.Option("--force", metavar="", help="Replace what is there already.", rich_help_panel=RUNNING)
]
Jobs = Annotated[
    str | None,
    typer.Option(metavar="N", help="Files at a time. Default: as many as pay off.", rich_help_panel=RUNNING),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.", rich_help_panel=RUNNING)
]
Json = Annotated[bool, typer.Option("--json", metavar="", help="Print results as JSON Lines.", rich_help_panel=RUNNING)]
Quiet = Annotated[
    bool, typer.Option("--quiet", metavar="", help="Print only errors and warnings.", rich_help_panel=RUNNING)
]


def with_settings(names: Iterable[str], **others: Option) -> Callable[[Command], Command]:
    """Give a command a flag for each of these settings and other options. It receives them as `**flags`."""

    def flag(name: str, option: Option) -> inspect.Parameter:
        completion = (lambda: list(_WORDS[name])) if name in _WORDS else None
        spelling = f"--{name.replace('_', '-')}"
        described = typer.Option(
            spelling,
            help=option.help,
            metavar=option.metavar,
            rich_help_panel=option.panel,
            autocompletion=completion,
        )
        kind = bool | None if option.parse is units.switch else str | None
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, described]
        )

    def extend(command: Command) -> Command:
        own = [
            p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(command).parameters.values() if p.name != "flags"
        ]
        added = [flag(name, option) for name, option in (others | options()).items() if name in (*names, *others)]
        # The panels of --help come in the order of their first flags, and the one on running belongs last.
        last = [p for p in own if p.annotation in (Force, Jobs, Scheduler, Json, Quiet)]
        parameters = [*(p for p in own if p not in last), *added, *last]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return extend
