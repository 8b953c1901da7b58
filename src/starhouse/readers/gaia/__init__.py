"""Map a file's columns to the Gaia Archive's names, units and releases."""
