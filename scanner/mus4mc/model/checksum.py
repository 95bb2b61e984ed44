"""The checksum inside a model file: the SHA-256 of the whole file, with zeros in the checksum's own place."""

import hashlib

CHECKSUM_KEY = "mus4mc.sha256"
BLANK_CHECKSUM = "0" * 64

# Files of format 1 have no checksum. Those of each architecture have at most 300 zero bytes in a row.
_ZEROED_BLOCK = bytes(512)  # the smallest sector of a disk


def _with_digest(content: bytes, stated: str) -> bytes:
    """Return the content with `stated`, the checksum that its metadata holds, replaced by the true one."""
    before, _, after = content.rpartition(stated.encode())
    digest = hashlib.sha256(before + BLANK_CHECKSUM.encode() + after).hexdigest()
    return before + digest.encode() + after


def seal(content: bytes) -> bytes:
    """Fill in the checksum of a serialised model whose last metadata entry is the blank one."""
    return _with_digest(content, BLANK_CHECKSUM)


def is_intact(content: bytes, stated: str | None) -> bool:
    return stated is not None and len(stated) == len(BLANK_CHECKSUM) and _with_digest(content, stated) == content


def has_zeroed_block(content: bytes) -> bool:
    return _ZEROED_BLOCK in content
