"""Write objects as one pack with its index: two files to flush, however many objects there are."""

import hashlib
import struct
import zlib
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from herdbook.git.hashing import FEW_PARTS
from herdbook.system.staging import Stage

KEEP = b"herdbook\n"
# Past this an index needs wider offsets.
MOST_BYTES = 1 << 30

_KINDS = {"commit": 1, "tree": 2, "blob": 3}
_DELTA = 7
_MOST_COPIED, _MOST_INSERTED = 0xFFFFFF, 0x7F
_MOST_STORED, _ADLER_BASE = 0xFFFF, 65521


def write(
    stage: Stage,
    folder: Path,
    objects: Mapping[str, tuple[str, Sequence[bytes]]],
    bases: Mapping[str, str],
) -> Path:
    """No gc drops the objects until the returned file is removed, as after a push.

    Those in `bases` are stored as their difference from another. Git would not do that later: it
    takes it that whoever made a pack has tried.
    """
    parts = [b"PACK\0\0\0\2" + len(objects).to_bytes(4)]
    rows, offset = [], len(parts[0])
    for oid, (kind, content) in objects.items():
        data = b"".join(content)
        if base := bases.get(oid):
            data = _difference(b"".join(objects[base][1]), data)
        entry = _header(_DELTA if base else _KINDS[kind], len(data)) + bytes.fromhex(base or "")
        entry += deflate([data] if base else content, kind)
        rows.append((bytes.fromhex(oid), zlib.crc32(entry), offset))
        parts.append(entry)
        offset += len(entry)
    pack = _sealed(b"".join(parts))
    names, sums, offsets = zip(*sorted(rows), strict=True)
    below = [bisect_left(names, first + 1, key=lambda name: name[0]) for first in range(256)]
    index = b"\xfftOc\0\0\0\2" + struct.pack(">256I", *below) + b"".join(names)
    index += struct.pack(f">{2 * len(rows)}I", *sums, *offsets) + pack[-20:]

    stem = folder / "pack" / f"pack-{pack[-20:].hex()}"
    # In this order, as git finds a pack by its index.
    made = {".keep": KEEP, ".pack": pack, ".idx": _sealed(index)}
    for ending, staged in {end: stage.add(data, 0o444) for end, data in made.items()}.items():
        stage.place(staged, stem.with_suffix(ending))
    return stem.with_suffix(".keep")


def deflate(parts: Sequence[bytes], kind: str) -> bytes:
    if kind == "tree":  # Trees are mostly hashes, which take long to compress and barely shrink.
        return _stored(parts)
    data = b"".join(parts)
    # For a small object, most of the time would go to clearing zlib's tables.
    packer = zlib.compressobj(1, memLevel=2 if len(data) < 4096 else 8)
    return packer.compress(data) + packer.flush()


def _stored(parts: Sequence[bytes]) -> bytes:
    """A zlib stream with no compression (RFC 1950, 1951), in a tenth of zlib's time."""
    blocks: list[bytes | memoryview] = [b"\x78\x01"]
    low, high = 1, 0
    for part in parts:
        for at in range(0, len(part), _MOST_STORED):
            block = memoryview(part)[at : at + _MOST_STORED]
            blocks += struct.pack("<BHH", 0, len(block), len(block) ^ 0xFFFF), block
        # The sum of the whole follows from those of the parts, most of which were there last time.
        recurs = len(parts) > FEW_PARTS and len(part) > 4096
        its_high, its_low = divmod((_adler32 if recurs else zlib.adler32)(part), 1 << 16)
        high = (high + its_high + len(part) * (low - 1)) % _ADLER_BASE
        low = (low + its_low - 1) % _ADLER_BASE
    return b"".join([*blocks, b"\1\0\0\xff\xff", struct.pack(">HH", high, low)])


_adler32 = lru_cache(maxsize=160)(zlib.adler32)


def _sealed(data: bytes) -> bytes:
    return data + hashlib.sha1(data, usedforsecurity=False).digest()


def _header(kind: int, size: int) -> bytes:
    first = kind << 4 | size & 15
    return bytes([first | 0x80]) + _number(size >> 4) if size >> 4 else bytes([first])


def _number(value: int) -> bytes:
    found = bytearray()
    while value > 0x7F:
        found.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*found, value])


def _difference(base: bytes, data: bytes) -> bytes:
    """Git's instructions for making `data`: the start and end of `base`, and what lies between."""
    view, most = memoryview(data), min(len(base), len(data))
    start = _longest(most, lambda known, size: base.startswith(view[known:size], known))
    end = _longest(
        most - start,
        lambda known, size: base.startswith(view[-size : len(data) - known], len(base) - size),
    )
    middle = data[start : len(data) - end]
    pieces = (middle[at : at + _MOST_INSERTED] for at in range(0, len(middle), _MOST_INSERTED))
    return b"".join(
        [
            _number(len(base)) + _number(len(data)),
            _copy(0, start),
            *(bytes([len(piece)]) + piece for piece in pieces),
            _copy(len(base) - end, len(base)),
        ]
    )


def _longest(most: int, is_shared: Callable[[int, int], bool]) -> int:
    """`is_shared` is told how much is known to be, so that no byte need be compared often."""
    known = 0
    while known < most:
        size = (known + most + 1) // 2
        known, most = (size, most) if is_shared(known, size) else (known, size - 1)
    return known


def _copy(start: int, end: int) -> bytes:
    return b"".join(
        b"\xff" + at.to_bytes(4, "little") + min(end - at, _MOST_COPIED).to_bytes(3, "little")
        for at in range(start, end, _MOST_COPIED)
    )
