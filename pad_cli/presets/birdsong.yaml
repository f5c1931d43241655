description: The notes and trills of birdsong.

# Trills reach some 50 notes a second.
timescale: 10ms

# Leave out wind, traffic and handling noise. This needs a sample rate of 22.05 kHz or more.
band_range: 1000-11000
