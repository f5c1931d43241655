"""Users' files: audio, presets, labels, tables, records and plots."""
