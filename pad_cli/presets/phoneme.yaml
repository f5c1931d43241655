description: Phonemes and other events of tens of milliseconds. The default.

# Modulation at 20 Hz passes at half gain, and below 10 Hz almost whole. That keeps stops and
# vowels apart, and leaves the pitch of any voice in the carrier.
timescale: 50ms
