"""Sphinx's settings. The source is the whole checkout, so that links work as they do on GitHub."""

import re
from typing import Any

import nearmost

project = "nearmost"
release = nearmost.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md", "docs/**.rst"]
exclude_patterns = [".*", "build"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4

default_role = "code"
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_typehints = "none"
napoleon_use_ivar = True


def add_contents(app: Any, name: str, source: list[str]) -> None:
    """Lists every page in the sidebar, with those of the README's tables first and in order."""
    if name != root_doc:
        return
    listed = re.findall(r"^\|.*?\]\((docs/[\w-]+)\.md\)", source[0], re.MULTILINE)
    others = sorted(app.env.found_docs - {root_doc}, key=lambda page: ("/" not in page, page))
    pages = "\n".join(dict.fromkeys([*listed, *others]))
    source[0] += f"\n```{{toctree}}\n:hidden:\n\n{pages}\n```\n"


def skip_foreign(app: Any, kind: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leaves out what nearmost takes from another library, whose own manual describes it."""
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    is_ours = (getattr(function, "__module__", None) or "").startswith("nearmost")
    return None if is_ours or (kind == "module" and not callable(member)) else True


def mark_code(app: Any, kind: str, name: str, member: Any, options: Any, lines: list[str]) -> None:
    """Docstrings put code in single backticks, where reStructuredText needs two."""
    lines[:] = [re.sub(r"`+", "``", line) for line in lines]


def setup(app: Any) -> None:
    app.connect("source-read", add_contents)
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("autodoc-process-docstring", mark_code, priority=0)  # Before Napoleon reads them.
