"""From a `Task` to its flags and help. A flag for a setting is None unless it is given."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from pad_cli.cli import console
from pad_cli.options import units
from pad_cli.options.settings import DEFAULT_OUT, MAIN, Option
from pad_cli.tasks.task import Inputs, Task

RUNNING = "Running"

Force = Annotated[bool, typer.Option("--force", help="Replace what is there already.", rich_help_panel=RUNNING)]
Json = Annotated[bool, typer.Option("--json", help="Print results as JSON Lines.", rich_help_panel=RUNNING)]
Quiet = Annotated[bool, typer.Option("--quiet", help="Print only errors and warnings.", rich_help_panel=RUNNING)]
_Opens = Annotated[
    bool, typer.Option("--open/--no-open", help="Open the page, if this is a terminal.", rich_help_panel=RUNNING)
]
_Out = Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="Where to write.", rich_help_panel=MAIN)]
_Many = Annotated[list[str], typer.Argument(metavar="INPUT", help="Recordings, folders, or - for standard input.")]
_One = Annotated[str | None, typer.Argument(metavar="INPUT", help="A recording. With none, signals are drawn.")]
_BATCH_FLAGS = {
    "jobs": Option(units.text, "Files at a time. Default: as many as pay off.", RUNNING, "N"),
    "scheduler": Option(units.text, "Run on this Dask cluster.", RUNNING, "ADDRESS"),
}


def _without_types(parameters: list[Any]) -> list[Any]:
    """Beside a switch or an argument, Typer's help would show a Python type."""
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
    return parameters


class PlainCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


class PlainGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


def preset_names() -> list[str]:
    from pad_cli.io import presets

    return presets.preset_names()


def function_for(task: Task) -> Callable[..., None]:
    """A function whose signature Typer turns into the command's flags."""

    def function(*, preset: str | None, out: Path, force: bool, as_json: bool, quiet: bool, **flags: Any) -> None:
        from pad_cli.jobs.corpus import run_task

        given, opens = flags.pop("inputs", None), flags.pop("opens", False)
        names, running = (
            [given] if isinstance(given, str) else given,
            {name: flags.pop(name, None) for name in _BATCH_FLAGS},
        )
        with console.reporting(task, as_json, quiet) as reporter:
            outcomes = run_task(task, names, out, preset, flags, force, reporter, **running)
        if opens and len(outcomes) == 1 and (record := outcomes[0].record):
            console.open_in_browser(outcomes[0].record_path.with_name(record["outputs"][0]))

    text = f"A built-in preset (see pad presets), a YAML file or a record. Default: {task.preset}."
    preset = typer.Option("--preset", metavar="NAME|FILE", help=text, rich_help_panel=MAIN, autocompletion=preset_names)
    inputs: dict[Inputs, list[tuple[str, Any, Any]]] = {
        Inputs.MANY: [("inputs", _Many, inspect.Parameter.empty)],
        Inputs.ONE_OR_NONE: [("inputs", _One, None)],
    }
    flags = task.flags | (_BATCH_FLAGS if task.inputs is Inputs.MANY else {})
    # The panels of --help come in the order of their first flags.
    parameters = [
        *inputs.get(task.inputs, []),
        ("preset", Annotated[str | None, preset], None),
        ("out", _Out, Path(DEFAULT_OUT)),
        *((name, _annotation(name, option), None) for name, option in flags.items()),
        *[("opens", _Opens, True)] * task.is_page,
        ("force", Force, False),
        ("as_json", Json, False),
        ("quiet", Quiet, False),
    ]
    function.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=a, default=d) for name, a, d in parameters]
    )
    function.__annotations__ = {name: annotation for name, annotation, _ in parameters}
    return function


def _annotation(name: str, option: Option) -> Any:
    word = name.replace("_", "-")
    flag = typer.Option(
        f"--{word}/--no-{word}" if option.parse is units.switch else f"--{word}",
        help=option.help,
        metavar=option.metavar,
        rich_help_panel=option.panel,
        autocompletion=(lambda: list(option.words)) if option.words else None,
    )
    return Annotated[bool | None if option.parse is units.switch else str | None, flag]
