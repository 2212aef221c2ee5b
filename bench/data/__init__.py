"""Input arrays: generated, parsed, cached and loaded."""
