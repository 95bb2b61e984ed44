"""Tracks. A chunk is encoded by itself, and a joiner makes one file of the encoded chunks."""

from mus4mc.tracks.formats import Output

__all__ = ["Output"]
