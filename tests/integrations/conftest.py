import os

# On inputs this small, UMAP's code takes far longer to compile than to run as plain Python.
os.environ.setdefault("NUMBA_DISABLE_JIT", "1")
