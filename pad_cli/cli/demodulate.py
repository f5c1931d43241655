"""`pad demodulate`."""

from pad_cli.cli.batch import TABULATING, batch_command

_HELP = """Split a sound into one envelope and a carrier.

\b
pad demodulate talk.wav
pad demodulate talk.wav --timescale auto --method ep
pad demodulate corpus/ --preset syllable --write csv -o envelopes
"""

demodulate = batch_command("demodulate", "phoneme", ["timescale", *TABULATING], _HELP)
