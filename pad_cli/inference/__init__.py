"""From a signal to its envelopes: MAP, EP, HMC, the baselines, cascades and learning."""
