"""What is made from fitted envelopes: tables, spectra and comparisons."""
