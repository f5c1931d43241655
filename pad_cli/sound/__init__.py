"""Signals as the tasks take them: excerpts and gaps, filter banks, pooled power, and products of tracks."""
