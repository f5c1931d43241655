"""The `pad` command and its subcommands. Each imports the engine only when it runs."""

from typing import Annotated

import typer

from pad_cli.cli import cascade, combine, compare, console, demodulate, presets, spectrum, synth
from pad_cli.version import __version__

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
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

    Start with: pad demodulate talk.wav
    """


app.command()(demodulate.demodulate)
app.command()(cascade.cascade)
app.command()(compare.compare)
app.command()(spectrum.spectrum)
app.command()(combine.combine)
app.command()(synth.synth)
app.command()(presets.presets)
