"""`pad spectrum`."""

from pad_cli.cli.batch import batch_command
from pad_cli.settings import SPECTRUM_RANGE

_HELP = """The modulation spectrum of each recording, and the mean of a corpus.

\b
pad spectrum talk.wav
pad spectrum corpus/ --bands 28 --range 0.5-16
"""

spectrum = batch_command("spectrum", "phoneme", [], _HELP, range=SPECTRUM_RANGE)
