"""Find or make the directory that holds a build of nearmost."""

import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench.cache import CHECKOUT, cache_directory


def _simd_level() -> str | None:
    """The level that this machine runs, if an installed nearmost can tell."""
    try:
        return str(import_module("nearmost").config()["simd"])
    except ImportError:
        return None


def build_directory(build: str) -> Path:
    """`build` is a directory with the package in it, or a git revision, which is built once."""
    if (Path(build) / "nearmost" / "__init__.py").is_file():
        return Path(build).resolve()
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{build}^{{commit}}"]
    commit = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True).stdout.strip()
    if not commit:
        raise ValueError(f"{build!r} is neither a directory that holds nearmost nor a git revision")
    level = _simd_level()
    name = f"{commit}-{sys.implementation.cache_tag}-{level or 'all'}"
    directory = cache_directory("builds") / name
    if not directory.exists():
        print(f"Building {commit[:12]}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            staged, source = Path(scratch) / "build", f"git+{CHECKOUT.as_uri()}@{commit}"
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            if level is not None:
                install.append(f"--config-settings=cmake.define.NEARMOST_LEVELS={level}")
            subprocess.run([*install, "--target", str(staged), source], check=True)
            staged.rename(directory)
    return directory
