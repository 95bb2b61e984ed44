"""Deflate through ISA-L, with the same bytes on every thread and in every run."""

import zlib

from isal import isal_zlib

_OPENING = 4
_WORTH_COMPRESSING = 2048  # below this, building the codes takes ten times as long as storing, to save a fifth


def deflate(data: memoryview, wbits: int = 15) -> bytes:
    """Compress bytes. `wbits` picks the window and the wrapper, as in zlib.

    When ISA-L's fast loop opens a stream, its output depends on where the stream lies in memory, and about
    one block in a thousand varies. Flushing a few bytes first keeps that loop from opening it.
    """
    if len(data) < _WORTH_COMPRESSING:
        return zlib.compress(data, 0, wbits)
    stream = isal_zlib.compressobj(1, wbits=wbits)
    opening = stream.compress(data[:_OPENING]) + stream.flush(isal_zlib.Z_SYNC_FLUSH)
    return b"".join((opening, stream.compress(data[_OPENING:]), stream.flush()))
