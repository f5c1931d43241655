description: For cascade. Phonemes within sentences.

# One time-scale for each envelope, fastest first. With the carrier, that makes three levels.
timescales: [50ms, 1s]
