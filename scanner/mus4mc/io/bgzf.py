"""BGZF: gzip in blocks that can be found and read alone (SAM specification, section 4.1)."""

from mus4mc.io.compression import deflate

BLOCK_TEXT = 0xFF00
_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
HEADER_SIZE = len(_HEADER) + 2
_AS_GZIP, _PLAIN_HEADER_SIZE = 16, 10
END_OF_FILE = _HEADER + bytes.fromhex("1b0003000000000000000000")


def compress_blocks(text: memoryview, history_bits: int = 15) -> list[bytes]:
    """Return a block for each `BLOCK_TEXT` bytes, and no end-of-file block."""
    blocks = []
    for at in range(0, len(text), BLOCK_TEXT):
        body = deflate(text[at : at + BLOCK_TEXT], _AS_GZIP + history_bits)[_PLAIN_HEADER_SIZE:]
        blocks.append(_HEADER + (HEADER_SIZE + len(body) - 1).to_bytes(2, "little") + body)
    return blocks


def block_size(header: bytes) -> int | None:
    """Return the whole size of the block that starts with `header`, or None if this is not BGZF."""
    is_bgzf = len(header) == HEADER_SIZE and header[:4] == _HEADER[:4] and header[10:16] == _HEADER[10:]
    return int.from_bytes(header[16:], "little") + 1 if is_bgzf else None
