"""Benchmarks for nearmost. Run `python -m bench --help` from the root of the checkout."""
