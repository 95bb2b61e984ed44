"""Track formats. A chunk is encoded by itself, and a joiner makes one file of the encoded chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mus4mc.errors import UsageError
from mus4mc.io.paths import STANDARD_STREAM, PathLike
from mus4mc.tracks.bigwig_file import BigWigJoiner
from mus4mc.tracks.joiner import Joiner
from mus4mc.tracks.records import Contigs, Encoded, Records
from mus4mc.tracks.tabix import TabixJoiner

_FORMATS = {".bed": "bed", ".bedgraph": "bedGraph", ".bg": "bedGraph", ".bw": "bigWig", ".bigwig": "bigWig"}


@dataclass(frozen=True)
class Output:
    path: str  # absolute, or "-"
    content: str  # "sites", "calls" or "density"
    format: str  # "bed", "bedGraph" or "bigWig"
    bgzipped: bool

    @classmethod
    def named(cls, path: PathLike, content: str = "sites") -> "Output":
        """The extension picks the format."""
        if path == STANDARD_STREAM:
            return cls(STANDARD_STREAM, content, "bed", False)
        name = Path(path).name.lower()
        bgzipped = name.endswith(".gz")
        track_format = _FORMATS.get("." + name.removesuffix(".gz").rpartition(".")[2]) if "." in name else None
        if track_format is None or (track_format == "bigWig" and bgzipped):
            raise UsageError(f"{path}: unknown extension; use .bed, .bedGraph or .bg (each also .gz), .bw or .bigWig")
        return cls(str(Path(path).absolute()), content, track_format, bgzipped)

    def encoder(self, contigs: Contigs) -> Callable[[Records], Encoded]:
        # Imported here, since a merge has no use for Numba.
        if self.format == "bigWig":
            from mus4mc.tracks.bigwig_blocks import encode_bigwig

            return partial(encode_bigwig, binned=self.content == "density")
        from mus4mc.tracks.text import TextEncoder

        return TextEncoder(contigs.names, self.format == "bed", self.bgzipped)

    def joiner(self, contigs: Contigs) -> Joiner:
        if self.format == "bigWig":
            return BigWigJoiner(self.path, contigs, binned=self.content == "density")
        return TabixJoiner(self.path, contigs) if self.bgzipped else Joiner(self.path)
