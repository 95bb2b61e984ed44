import gzip
import os
from pathlib import Path

import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mus4mc.errors import Mus4mcError
from mus4mc.io import bgzf
from mus4mc.io.reading import read_line_blocks, read_text


@given(st.text("ab\r\n", max_size=30), st.integers(1, 9), st.booleans())
def test_blocks_of_any_size_give_the_lines_that_python_reads(text, size, marked):
    Path("a.txt").write_bytes(text.encode("utf-8-sig" if marked else "utf-8"))
    lines = []
    for block in read_line_blocks("a.txt", block_bytes=size):
        assert block.first_line == len(lines) + 1 and block.data.endswith(b"\n")
        lines += block.data.decode().split("\n")[:-1]
    assert lines == text.splitlines()


@pytest.mark.parametrize("size", [7, 64, 1000])
def test_the_line_limit_is_exact(size):
    Path("a.gz").write_bytes(gzip.compress(b"a\n" + b"b" * 50 + b"\n" + b"c" * 51))
    with pytest.raises(Mus4mcError, match=r"line 3: .* limit of 50 bytes"):
        list(read_line_blocks("a.gz", longest_line=50, block_bytes=size))
    assert list(read_line_blocks("a.gz", longest_line=51, block_bytes=size))


@pytest.mark.parametrize("piped", [False, True])
def test_bgzf_cut_between_blocks_is_truncated(piped):
    with pysam.BGZFile("whole.gz", "wb") as file:
        file.write(b"line\n" * 30_000)
    whole = Path("whole.gz").read_bytes()

    def read(content):
        Path("a.gz").write_bytes(content)
        if not piped:
            return read_text("a.gz")
        source, sink = os.pipe()
        with os.fdopen(source, "rb"):
            os.write(sink, content)
            os.close(sink)
            return read_text(f"/dev/fd/{source}")

    assert read(whole) == "line\n" * 30_000
    for size in (bgzf.block_size(whole[: bgzf.HEADER_SIZE]), len(whole) - len(bgzf.END_OF_FILE)):
        with pytest.raises(Mus4mcError, match=r"truncated.*end-of-file block"):
            read(whole[:size])


def test_compression_is_known_by_content():
    Path("plain.gz").write_text("a\n")
    Path("packed.txt").write_bytes(gzip.compress(b"a\n"))
    assert read_text("plain.gz") == read_text("packed.txt") == "a\n"
