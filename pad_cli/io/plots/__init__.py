"""The PNG plots. matplotlib is slow to import, so only `canvas` imports it, on first use."""
