description: Syllables, the rhythm of speech.

# Speech has 4 to 5 syllables a second. A cut-off of 8 Hz passes over 90% of that, and smooths
# over the phonemes inside them.
timescale: 125ms

# Where `--timescale auto` looks.
timescale_range: 80ms-400ms
