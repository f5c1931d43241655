description: Phrases and sentences, or the swell of music and soundscapes.

# A cut-off of 1 Hz follows phrases and the pauses between them. Syllables stay in the carrier.
timescale: 1s

# Where `--timescale auto` looks.
timescale_range: 0.5s-8s
