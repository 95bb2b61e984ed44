"""What a track holds, and the model and threshold behind it. A label is tied to its track by content alone.

A scan's summary lists each track's label under a fingerprint of its bytes. A bigWig also carries its own:

    ... | label as JSON | its size (4 bytes) | mark | bigWig's closing magic (4 bytes)
"""

import hashlib
import json
import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mus4mc.io.paths import PathLike
from mus4mc.model.catalog import BUNDLED, digest_of, find_model

log = logging.getLogger(__name__)

_MARK = b"mus4mc label"
_AFTER_LABEL = 4 + len(_MARK) + 4
_SAMPLES, _SAMPLE_BYTES = 256, 1 << 16
_SUMMARY_OPENING = re.compile(rb'\{\s*"sites_scored"')


@dataclass(frozen=True)
class TrackLabel:
    content: str  # "sites", "calls" or "density"
    model: str | None  # a bundled model's name or a path, where that is known
    model_sha256: str
    threshold: float
    circular: dict[str, int] = field(default_factory=dict)  # the length of each circular contig
    contig_lengths: dict[str, int] = field(default_factory=dict)  # of the longest contigs

    def to_bytes(self) -> bytes:
        """Return what a bigWig carries. It has no paths, since tracks are shared."""
        text = json.dumps([self.content, self.model_sha256, self.threshold, self.circular]).encode()
        return text + len(text).to_bytes(4, "little") + _MARK


def fingerprint(path: PathLike) -> str:
    """Hash a file's size and bytes: all of them up to 16 MB, and above that as many from all over it."""
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        step = max(size // _SAMPLES, _SAMPLE_BYTES)
        digest = hashlib.sha256()
        for offset in (*range(0, size, step), max(size - _SAMPLE_BYTES, 0)):
            digest.update(os.pread(file.fileno(), _SAMPLE_BYTES, offset))
    return f"{size}:{digest.hexdigest()[:32]}"


def read_summary(path: Path) -> dict[str, Any] | None:
    """Return None for a file that is not a scan's summary."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                if _SUMMARY_OPENING.match(opening := file.read(64)):
                    return json.loads(opening + file.read())
    return None


def _carried_label(track: Path) -> TrackLabel | None:
    with suppress(OSError, TypeError, ValueError), track.open("rb") as file:
        file.seek(-_AFTER_LABEL, os.SEEK_END)
        size = int.from_bytes(file.read(4), "little")
        if file.read(len(_MARK)) == _MARK:
            file.seek(-_AFTER_LABEL - size, os.SEEK_END)
            content, sha256, threshold, circular = json.loads(file.read(size))
            return TrackLabel(content, _bundled_name(sha256), sha256, threshold, circular)
    return None


def _bundled_name(sha256: str) -> str | None:
    return next((name for name in BUNDLED if digest_of(find_model(name)[1]) == sha256), None)


def _labels_in(summaries: list[dict[str, Any]], track: Path) -> list[TrackLabel]:
    """Return the labels of the scans that may have written a track."""
    entries, own = [], fingerprint(track)
    for summary in summaries:
        with suppress(LookupError, TypeError):
            matching = (entry for entry in summary["tracks"] if entry["fingerprint"] == own)
            entries += [(Path(entry["path"]).name, TrackLabel(**entry["label"])) for entry in matching]
    # Text is the same under any threshold. While each scan's track is still there, none was moved over another.
    namesakes = [label for name, label in entries if name == track.name]
    if namesakes and all(track.with_name(name).exists() for name, _ in entries):
        return namesakes
    return [label for _, label in entries]


def _unverified_label(summaries: list[dict[str, Any]], track: Path) -> TrackLabel | None:
    """Summaries from version 0.1.0 know tracks only by name."""
    for summary in summaries:
        with suppress(AttributeError, LookupError):
            for path, content in summary["outputs"].items():
                if Path(path).name == track.name and "tracks" not in summary:
                    return TrackLabel(content, summary["model"], summary["model_sha256"], summary["threshold"])
    return None


def label_of(path: PathLike) -> TrackLabel | None:
    """Return a track's label, or else log why it is not known and return None."""
    track = Path(path)
    folders = {track.parent.resolve(), track.resolve().parent}
    beside = sorted(found for folder in folders for found in folder.glob("*.json"))
    summaries = [summary for found in beside if (summary := read_summary(found))]
    labels = _labels_in(summaries, track)
    if len({(label.content, label.model_sha256, label.threshold) for label in labels}) > 1:
        reason = "scans with different thresholds wrote the same bytes in its folder"
    elif label := labels[0] if labels else _carried_label(track):
        return label
    elif label := _unverified_label(summaries, track):
        if label.content != "sites":  # enough to keep it from passing as every site
            return label
        reason = "its summary is from mus4mc 0.1.0, which has no checksum, so it cannot be verified"
    else:
        reason = "no scan summary in its folder matches its content"
    log.warning("the model and threshold of %s are not known: %s", path, reason)
    return None
