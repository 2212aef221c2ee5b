"""Where data sets, stored results and builds are kept: always outside the checkout."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def cache_directory(name: str) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nearmost-bench"
    directory = Path(os.environ.get("NEARMOST_BENCH_CACHE") or default).resolve() / name
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def write_whole(file: Path, contents: bytes) -> None:
    """An interruption leaves the old file or the new one, never a part."""
    staged = file.with_name(f"{file.name}.{os.getpid()}")
    staged.write_bytes(contents)
    staged.replace(file)
