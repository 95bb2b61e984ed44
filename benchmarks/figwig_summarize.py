"""What `summarize` does, for windows of one width, with figwig and NumPy: the baselines of regions.py.

python benchmarks/figwig_summarize.py usual|tuned TRACK.bw REGIONS.bed OUT.tsv THRESHOLD THREADS
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import figwig
import numpy as np
from numpy.typing import NDArray

_WINDOWS_PER_READ = 5000

Column = NDArray[Any]


def usual(reader: Any, contigs: Column, starts: Column, width: int, threshold: float, threads: int) -> list[Column]:
    """One read, and NumPy's functions that skip NaN."""
    values = reader.read(contigs, starts, width, n_jobs=threads, missing=np.nan, engine="isal")
    with warnings.catch_warnings(action="ignore"):  # of windows with no site
        means, highest = np.nanmean(values, axis=1), np.nanmax(values, axis=1)
    return [(~np.isnan(values)).sum(axis=1), means, highest, (values >= threshold).sum(axis=1)]


def tuned(reader: Any, contigs: Column, starts: Column, width: int, threshold: float, threads: int) -> list[Column]:
    """The fastest way that we found: one buffer for every read, and -1 for a base with no site."""
    buffer, parts = np.empty((_WINDOWS_PER_READ, width), np.float32), []
    for first in range(0, len(starts), _WINDOWS_PER_READ):
        batch = slice(first, first + _WINDOWS_PER_READ)
        values = buffer[: len(starts[batch])]
        reader.read(contigs[batch], starts[batch], width, values, threads, missing=-1, engine="isal")
        sites, calls = np.count_nonzero(values >= 0, axis=1), np.count_nonzero(values >= threshold, axis=1)
        means = (values.sum(axis=1) + (width - sites)) / np.maximum(sites, 1)
        parts.append((sites, means, values.max(axis=1), calls))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


WAYS = {"usual": usual, "tuned": tuned}


def summarize(way: str, track: Path, regions: Path, output: Path, threshold: float, threads: int) -> None:
    names, starts, ends = zip(*map(str.split, regions.read_text().splitlines()), strict=True)
    reader, width = figwig.BigWigReader(track), int(ends[0]) - int(starts[0])
    columns = WAYS[way](reader, np.array(names), np.array(starts, np.int64), width, threshold, threads)
    rows = zip(names, starts, ends, *(column.tolist() for column in columns), strict=True)
    with output.open("w") as table:
        for name, start, end, sites, mean, highest, calls in rows:
            scores = f"{mean:.6g}\t{highest:.6g}" if sites else "NA\tNA"
            table.write(f"{name}\t{start}\t{end}\t{sites}\t{scores}\t{calls}\n")


if __name__ == "__main__":
    way, track, regions, output, threshold, threads = sys.argv[1:]
    summarize(way, Path(track), Path(regions), Path(output), float(threshold), int(threads))
