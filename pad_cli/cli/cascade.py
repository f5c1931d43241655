"""`pad cascade`."""

from pad_cli.cli.batch import TABULATING, batch_command

_HELP = """Split a sound into envelopes at several time-scales and a carrier.

\b
pad cascade talk.wav --levels 3
pad cascade song.flac --timescales 20ms,250ms,4s
pad cascade talk.wav --method hmc --duration 5
"""

cascade = batch_command("cascade", "speech", ["levels", "timescales", "fit", *TABULATING], _HELP)
