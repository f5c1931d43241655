"""The `pad` command and its subcommands. Each imports the engine only when it runs."""

import glob
import io
import os
import sys
from typing import Annotated

import typer

from pad_cli.cli import combine, console, presets
from pad_cli.cli.building import PlainCommand, PlainGroup, function_for
from pad_cli.tasks import TASKS
from pad_cli.version import __version__

app = typer.Typer(
    cls=PlainGroup,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        console.show(f"pad {__version__}")
        raise typer.Exit


@app.callback()
def _pad(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Split a sound into a slow, positive envelope and a fast carrier, by probabilistic amplitude demodulation.

    Start with: pad view talk.wav
    """


for task in TASKS.values():
    app.command(task.name, cls=PlainCommand, help=task.help)(function_for(task))
app.command(cls=PlainCommand)(combine.combine)
app.command(cls=PlainCommand)(presets.presets)


def run() -> None:
    words = sys.argv[1:]
    if sys.platform == "win32":
        words = [expanded for word in words for expanded in expand(word)]
        for stream in (sys.stdout, sys.stderr):  # A redirected one would get the local code page.
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8")
    try:
        app(words, prog_name="pad")
    except SystemExit as leaving:
        raise SystemExit(leaving.code or (console.FAILED if console.output_errors else 0)) from None


def expand(word: str) -> list[str]:
    """What a shell does elsewhere, and Windows leaves to the program. A name that exists is that file.

    Only * and ? make a pattern. No Windows name has them, but many have brackets.
    """
    if os.path.lexists(word):
        return [word]
    word = os.path.expanduser(word)
    matches = glob.glob(word.replace("[", "[[]"), recursive=True) if set(word) & set("*?") else []
    return sorted(matches) or [word]
