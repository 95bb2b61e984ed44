"""Tracks in genome browsers."""
