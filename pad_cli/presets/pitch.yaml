description: Single glottal pulses, clicks and trills.

# A cut-off of 500 Hz lets a voice's pitch into the envelope, and leaves only the formants in the
# carrier. It needs a sample rate of about 4 kHz or more.
timescale: 2ms

# Where `--timescale auto` looks. With the whole range this fast, pitch counts as modulation.
timescale_range: 0.5ms-10ms
