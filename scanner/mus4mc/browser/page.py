"""What the page asks for: igv.js's configuration, the shapes in a view, and the place of what was typed.

igv.js reads the FASTA and bigWig files itself. All other tracks are read here, so that it meets none of their quirks.
"""

import html
import re
from pathlib import Path
from typing import Any

import numpy as np

from mus4mc.browser.annotations import Annotation
from mus4mc.browser.drawing import Kind, Shape, readable
from mus4mc.browser.scan_tracks import ScanTrack
from mus4mc.browser.track_set import WHOLE_GENOME, Locus, TrackSet
from mus4mc.errors import Mus4mcError
from mus4mc.io.writing import to_bytes
from mus4mc.tracks.records import DENSITY_BIN

MOST_CONTIGS_IN_WHOLE_GENOME = 5000  # igv.js takes time by their square
# igv.js takes some names for HTML or for its own words, and reads all but ASCII in two ways. Those get a stand-in.
_AWKWARD_NAME = re.compile(rf"""(?i:{WHOLE_GENOME})|__proto__|.*([<>&"']|[^!-~]).*""", re.S)
_STAND_IN = "\N{SECTION SIGN}"


def _track_config(track: ScanTrack | Annotation, number: int) -> dict[str, Any]:
    config: dict[str, Any] = {"name": html.escape(readable(track.caption)), "color": f"rgb({track.kind.colour})"}
    config |= {"url": f"shapes?track={number}", "supportsWholeGenome": True, "visibilityWindow": -1}
    config["description"] = readable(str(track.path))
    config["format"] = "shapes"  # igv.js would fetch the address to guess a format
    if isinstance(track, Annotation):
        config |= {"autoHeight": True, "height": 62, "minHeight": 62, "maxHeight": 400}
        return config | {"type": "annotation", "displayMode": "EXPANDED", "margin": 28}
    if track.widest_view:
        config |= {"visibilityWindow": track.widest_view, "supportsWholeGenome": False}
    if not track.has_bars:
        return config | {"type": "annotation", "displayMode": "COLLAPSED", "height": 62, "margin": 28}
    if track.format == "bigWig":
        config |= {"url": f"track{number}.bigWig", "format": "bigwig"}
    else:
        config["summarize"] = False  # the means are taken here
    axis = {"autoscale": False, "max": 1} if track.kind.is_probability else {"autoscale": True}
    bases_per_bar = DENSITY_BIN if track.kind == Kind.DENSITY else 1
    return config | axis | {"type": "wig", "min": 0, "height": 90, "basesPerBar": bases_per_bar}


class Page:
    def __init__(self, track_set: TrackSet, locus: str | None) -> None:
        self._set, self._lengths = track_set, track_set.genome.lengths
        self._names = [
            f"{_STAND_IN}{contig}" if _AWKWARD_NAME.fullmatch(name) else name
            for contig, name in enumerate(track_set.names)
        ]
        self._numbers = {name: contig for contig, name in enumerate(self._names) if self._lengths[contig]}
        self._has_whole_genome = (
            1 < len(self._numbers) <= MOST_CONTIGS_IN_WHOLE_GENOME and WHOLE_GENOME not in track_set.names
        )
        self._offsets = np.cumsum(self._lengths) - self._lengths
        self._first_locus = self._find_one(locus) if locus else self._for_igv(track_set.first_locus(None))

    def files(self) -> dict[str, Path | bytes]:
        """Return the files that igv.js reads, by address. No address comes from a user's file name."""
        genome = self._set.genome
        files: dict[str, Path | bytes] = {"genome.fa": genome.readable, "genome.gzi": genome.gzi.read_bytes()}
        files |= {"genome.fai": self._set.fasta_index(self._names), "aliases.txt": self._aliases()}
        for number, track in enumerate(self._set.tracks):
            if isinstance(track, ScanTrack) and track.format == "bigWig":
                files[f"track{number}.bigWig"] = track.path
        return files

    def _aliases(self) -> bytes:
        """Tie each stand-in to the name to show, and to the name as igv.js reads it from a bigWig file.

        Even an empty table keeps igv.js from guessing aliases, which fails on gi|...| and confuses a with A.
        """
        rows = ["#stand-in\tname\tbytes"]
        for stand_in, name in zip(self._names, self._set.names, strict=True):
            if stand_in != name:
                shown = f"{{{name}}}" if name.lower() == WHOLE_GENOME else readable(name)
                rows.append(f"{stand_in}\t{shown}\t{to_bytes(name).decode('latin-1')}")
        return "\n".join(rows).encode()

    def config(self) -> dict[str, Any]:
        genome = self._set.genome
        reference: dict[str, Any] = {"id": "genome", "name": readable(genome.source.name), "nameSet": "name"}
        reference |= {"fastaURL": "genome.fa", "indexURL": "genome.fai", "aliasURL": "aliases.txt"}
        reference["wholeGenomeView"] = self._has_whole_genome
        if self._has_whole_genome:
            reference["chromosomeOrder"] = list(self._numbers)
        if genome.gzi.stat().st_size:
            reference["compressedIndexURL"] = "genome.gzi"
        tracks = [_track_config(track, number) for number, track in enumerate(self._set.tracks)]
        return {"reference": reference, "locus": self._first_locus, "tracks": tracks}

    def shapes(self, track: int, contig: str, start: int, end: int, bases_per_pixel: float) -> list[Shape]:
        shapes_of = self._set.tracks[track].shapes
        if contig != WHOLE_GENOME:
            return shapes_of(self._numbers[contig], start, end, bases_per_pixel, False)
        shapes = []
        for number in self._numbers.values():
            offset = int(self._offsets[number])
            for shape in shapes_of(number, 0, int(self._lengths[number]), bases_per_pixel, True):
                # Edges inside a pixel are drawn paler, which would give each contig a shade of its own.
                first_pixel, end_pixel = (round((offset + shape[edge]) / bases_per_pixel) for edge in ("start", "end"))
                end_pixel = max(end_pixel, first_pixel + 1)
                shapes.append(shape | {"start": first_pixel * bases_per_pixel, "end": end_pixel * bases_per_pixel})
        return shapes

    def find(self, text: str) -> list[dict[str, Any]]:
        """Return the loci for the text of the search box: one, or several that are parted by spaces."""
        try:
            return [self._find_one(text.strip())]
        except Mus4mcError:
            if len(text.split()) < 2:
                raise
        return [self._find_one(word) for word in text.split()]

    def _find_one(self, text: str) -> dict[str, Any]:
        if text in self._numbers:  # as after a click on a contig in the whole-genome view
            return self._for_igv(Locus(self._numbers[text], 0, int(self._lengths[self._numbers[text]])))
        if self._set.means_whole_genome(text):
            return self._whole_genome()
        return self._for_igv(self._set.find(text))

    def _whole_genome(self) -> dict[str, Any]:
        if len(self._numbers) == 1:
            return self._find_one(next(iter(self._numbers)))
        if not self._has_whole_genome:
            raise Mus4mcError(f"a genome of over {MOST_CONTIGS_IN_WHOLE_GENOME:,} contigs has no whole-genome view")
        return {"chr": WHOLE_GENOME, "start": 0, "end": int(self._lengths.sum())}

    def _for_igv(self, locus: Locus) -> dict[str, Any]:
        return {"chr": self._names[locus.contig], "start": locus.start, "end": locus.end}
