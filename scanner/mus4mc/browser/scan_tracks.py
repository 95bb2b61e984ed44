"""A scan's tracks, as a browser needs to know them: what each holds, and whether it fits the genome."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mus4mc.browser.drawing import MOST_SHAPES, Kind, Shape, bars, merged_marks
from mus4mc.errors import Mus4mcError, quote_first
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.io.paths import PathLike
from mus4mc.sequence.bases import Positions
from mus4mc.tracks.bigbed_reader import BigBedReader
from mus4mc.tracks.formats import FORMATS
from mus4mc.tracks.label import TrackLabel, label_of
from mus4mc.tracks.reader import LAST_POSITION, TextReader, TrackReader
from mus4mc.tracks.records import DENSITY_BIN
from mus4mc.tracks.tabix_check import index_of

log = logging.getLogger(__name__)

WIDEST_TEXT_VIEW = 1_000_000  # bases
SMALL_FILE = 10e6  # bytes of a compressed file that are still quick to read whole
_SCAN_COLUMNS = re.compile(r"([01])\.(\d{3})\t(\d{1,4})\t[-+.]")
_KIND_OF_CONTENT = {"sites": Kind.SCORES, "calls": Kind.CALLS, "density": Kind.DENSITY}


def is_scan_row(columns: Sequence[Any]) -> bool:
    """Tell by a BED row's columns after the third whether a scan wrote it: they hold one probability twice."""
    found = _SCAN_COLUMNS.fullmatch("\t".join(columns))
    return found is not None and int(found[1] + found[2]) == int(found[3])


def _guess_kind(reader: TrackReader) -> Kind:
    if (first := reader.first_record()) is None:
        return Kind.SITES
    _, start, end = first
    if not 0 <= reader.records(*first)[2][0] <= 1:
        return Kind.VALUES
    if end - start == 1:
        return Kind.SITES
    return Kind.DENSITY if start % DENSITY_BIN == 0 and end - start <= DENSITY_BIN else Kind.VALUES


def _origin(label: TrackLabel | None) -> str:
    if label is None:
        return "model and threshold unknown"
    model = Path(label.model).name if label.model else f"with SHA-256 {label.model_sha256[:8]}"
    return f"model {model}, threshold {label.threshold:.3f}"


def _mark(start: int | str, end: int | str, name: str = "", _score: str = "", strand: str = "", *_: str) -> Shape:
    return {"start": int(start), "end": int(end), "name": name, "strand": strand}


class ScanTrack:
    """A bigWig, bigBed, BED or bedGraph file of scores, calls or density, read a view at a time.

    So is another program's file with `holds_regions`: an indexed one that is too large to hold in memory.
    """

    def __init__(self, reader: TrackReader, track_format: str, holds_regions: bool) -> None:
        self.reader, self.format, self.path = reader, track_format, Path(reader.path).absolute()
        self.tabix = index_of(self.path) if self.is_text else None
        self._label = label = None if holds_regions else label_of(self.path)
        if holds_regions:
            self.kind = Kind.REGIONS
        elif label:
            self.kind = _KIND_OF_CONTENT[label.content]
        else:
            self.kind = Kind.CALLS if self.format == "bigBed" else _guess_kind(reader)
        self.caption = f"{self.path.name}: {self.kind}" + ("" if holds_regions else f", {_origin(label)}")
        self.circles = list(label.circular) if label else []  # the contigs that were scanned as circular
        self._names: dict[int, str] = {}  # of the genome's contigs in this track

    @property
    def is_text(self) -> bool:
        return FORMATS[self.format].is_text

    @property
    def has_bars(self) -> bool:
        return self.kind not in (Kind.CALLS, Kind.REGIONS) or self.format not in ("bed", "bigBed")

    @property
    def widest_view(self) -> int | None:
        """Text has no summaries, so a wide view of a large file would have to read every row."""
        is_large = self.tabix is not None and self.path.stat().st_size > SMALL_FILE
        return WIDEST_TEXT_VIEW if is_large and self.kind != Kind.DENSITY else None

    def place_on(self, contigs: ContigMatcher, lengths: Positions) -> dict[int, str]:
        """Refuse a genome that the track is not of. Return the track's names for the genome's contigs."""
        numbers = {name: contigs.find(name) for name in self.reader.names}
        unknown = [name for name, number in numbers.items() if number is None]
        if unknown and len(unknown) == len(numbers):
            raise Mus4mcError(f"{self.reader.path}: {contigs.complaint(unknown[0])}; give the scan's --contig-names")
        # Where two names fit one contig, the exact one comes last and so is kept.
        exact = set(contigs.names)
        for name in sorted(numbers, key=exact.__contains__):
            if (number := numbers[name]) is not None:
                self._names[number] = name
        own_lengths = self._label.contig_lengths if self._label else {}
        if self.reader.lengths is not None:
            own_lengths = dict(zip(self.reader.names, self.reader.lengths.tolist(), strict=True))
        for number, name in self._names.items():
            self._check_length(name, own_lengths.get(name), int(lengths[number]), contigs.owner)
        if unknown:
            log.warning("%s: contigs that the genome lacks are not shown: %s", self.reader.path, quote_first(unknown))
        if self.is_text and (remarks := [name for name in contigs.names if name.startswith("#")]):
            log.warning("%s: rows on %s are comments to any reader; use .bw or .bb", self.path, quote_first(remarks))
        return self._names

    def _check_length(self, name: str, own_length: int | None, length: int, genome: PathLike) -> None:
        if own_length is not None:
            fault = f"{name!r} has {own_length:,} bases" if own_length != length else None
        elif self.kind == Kind.REGIONS:
            fault = None
        else:
            ends = self.reader.records(name, length, min(length + WIDEST_TEXT_VIEW, LAST_POSITION))[1]
            fault = f"{name!r} has a row that ends at {ends[0]:,}" if len(ends) else None
        if fault:
            raise Mus4mcError(
                f"{self.reader.path} is of another genome: its {fault}, but that contig's length in "
                f"{genome} is {length:,}"
            )

    def first_place(self) -> tuple[int, int] | None:
        """Return the contig and start of the first record."""
        name, start, _ = self.reader.first_record() or (None, 0, 0)
        return next(((contig, start) for contig, own in self._names.items() if own == name), None)

    def shapes(self, contig: int, start: int, end: int, bases_per_pixel: float, merge: bool) -> list[Shape]:
        """Return what to draw for a stretch. With `merge`, even a few marks are merged by pixel."""
        if (name := self._names.get(contig)) is None:
            return []
        if self.has_bars:
            starts, ends, values = self.reader.records(name, start, end)
            return bars(starts.astype(np.int64), ends.astype(np.int64), values, bases_per_pixel)
        if isinstance(self.reader, BigBedReader):
            covered = self.reader.covered(name, start, end, bases_per_pixel)
            if covered is not None:  # a zoom level is as fine as the pixels, and far quicker to read
                return merged_marks(covered[:, 0], covered[:, 1], bases_per_pixel)
        rows = self._rows(name, start, end)
        if merge or len(rows) > MOST_SHAPES:
            places = np.array([row[:2] for row in rows], np.int64).reshape(-1, 2)
            return merged_marks(places[:, 0], places[:, 1], bases_per_pixel)
        return [_mark(*row) for row in rows]

    def _rows(self, name: str, start: int, end: int) -> Sequence[Sequence[Any]]:
        """Return the BED columns, from the second on, of the rows in a stretch."""
        if isinstance(self.reader, BigBedReader):
            return self.reader.rows(name, start, end)
        assert isinstance(self.reader, TextReader)
        return [line.split("\t")[1:] for line in self.reader.lines(name, start, end)]
