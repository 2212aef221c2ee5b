"""A second reader and writer of saved indexes, written from docs/file-format.md."""

import struct

import numpy as np
from xxhash import xxh64_intdigest

HEADER = struct.Struct("<8sIIQQ32x")
ENTRY = struct.Struct("<48sQQ")
SUMMARY = struct.Struct("<QQQdBBB5x")
SUMMARY_FIELDS = ("rows", "columns", "leaf_size", "scale", "algorithm", "element", "sparse")
EXTREMES = np.nan, np.inf, -np.inf, 1.7e308, -1.7e308, 1e150, 5e-324, 0, -1


def padded(section):
    return bytes(section) + bytes(-len(section) % 64)


def unpack(file):
    """Each section by name."""
    offset = HEADER.size + ENTRY.size * HEADER.unpack_from(file)[2]
    sections = {}
    for name, size, _ in ENTRY.iter_unpack(file[HEADER.size : offset]):
        sections[name.rstrip(b"\0").decode()] = bytearray(file[offset : offset + size])
        offset += size + -size % 64
    return sections


def pack(sections, version=2):
    table = b"".join(
        ENTRY.pack(name.encode(), len(section), xxh64_intdigest(padded(section)))
        for name, section in sections.items()
    )
    rest = table + b"".join(map(padded, sections.values()))
    size = HEADER.size + len(rest)
    return HEADER.pack(b"NEARMOST", version, len(sections), size, xxh64_intdigest(table)) + rest


def poisoned(file, random):
    """The file with some of one section's words made extreme floats, and right checksums."""
    sections = unpack(file)
    name = random.choice([name for name, section in sections.items() if len(section) >= 8])
    words = np.frombuffer(sections[name], np.float64, len(sections[name]) // 8)
    if name == "tree.nodes":
        words = words[::3]  # the cuts
    places = random.integers(len(words), size=random.choice([1, 4, 4 * len(words)]))
    words[places] = random.choice(random.choice(EXTREMES, 2), len(places))
    return pack(sections)
