"""What lies under a sound, measured once for every task: edits, drift, noise and the carrier's wander."""
