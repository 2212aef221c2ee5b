"""Completes docstrings with text that several of them share, so that it is written once."""

from __future__ import annotations

import re
from functools import cache
from inspect import cleandoc, signature
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from collections.abc import Callable

_Documented = TypeVar("_Documented", bound="Callable[..., Any]")
_HEADINGS = "Args", "Attributes", "Returns", "Raises", "Examples"


def documented(*shared: str) -> Callable[[_Documented], _Documented]:
    """Merges the sections of the `shared` texts into a function's or a class's docstring.

    All are in Google's style. The merged `Args` section follows the signature, and describes each
    parameter by the docstring itself or else by the last shared text that names it. Any other
    section is the shared ones followed by the docstring's own.
    """

    def complete(target: _Documented) -> _Documented:
        if target.__doc__ is None:  # `python -OO` drops docstrings.
            return target
        texts = [sections(text) for text in (*shared, target.__doc__)]
        merged = {name: "".join(text.get(name, "") for text in texts) for name in _HEADINGS}
        entries = described_names(merged["Args"])
        merged["Args"] = "".join(entries.get(name, "") for name in signature(target).parameters)
        bodies = [f"\n{name}:\n{body}" for name, body in merged.items() if body]
        target.__doc__ = "".join([texts[-1][""], *bodies])
        return target

    return complete


@cache
def sections(docstring: str) -> dict[str, str]:
    """The lines under each heading. The text before the first has the heading ""."""
    parts = re.split(rf"(?:^|(?<=\n)\n)({'|'.join(_HEADINGS)}):\n", cleandoc(docstring) + "\n")
    return dict(zip(["", *parts[1::2]], parts[::2], strict=True))


def described_names(section: str) -> dict[str, str]:
    """The lines of each entry of a section, by the name that it describes. The last one wins."""
    return {entry[1]: entry[0] for entry in re.finditer(r" {4}\**(\w+):.*\n(?: {8}.*\n)*", section)}
