"""A second reader and writer of saved indexes, written from docs/file-format.md."""

import struct

from xxhash import xxh64_intdigest

HEADER = struct.Struct("<8sIIQQ32x")
ENTRY = struct.Struct("<48sQQ")
SUMMARY = struct.Struct("<QQQdBBB5x")
SUMMARY_FIELDS = ("rows", "columns", "leaf_size", "zoom", "algorithm", "element", "sparse")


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


def pack(sections, version=1):
    table = b"".join(
        ENTRY.pack(name.encode(), len(section), xxh64_intdigest(padded(section)))
        for name, section in sections.items()
    )
    rest = table + b"".join(map(padded, sections.values()))
    size = HEADER.size + len(rest)
    return HEADER.pack(b"NEARMOST", version, len(sections), size, xxh64_intdigest(table)) + rest
