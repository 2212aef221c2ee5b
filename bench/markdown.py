"""Markdown tables that also read well in a terminal."""

import re
from collections.abc import Sequence


def escape(text: str) -> str:
    """Keep text as text: on one line, and never markup, HTML, a link or a mention."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    # An underscore inside a word is not markup, and names are full of them.
    text = re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    # GitHub links these even when escaped, but not across a word joiner.
    return re.sub(r"[@#]|:(?=//)|\bwww(?=\.)", r"\g<0>&#8288;", text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], is_aligned: bool = True) -> str:
    """Columns that are empty throughout are left out."""
    cells = [[escape(cell) for cell in row] for row in (header, *rows)]
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    padded = []
    for title, *body in columns:
        width = max(3, len(title), *map(len, body)) if is_aligned else 3
        padded.append([cell.ljust(width) for cell in (title, "-" * width, *body)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))
