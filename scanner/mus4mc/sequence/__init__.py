"""Bases, windows, sites and stretches: the vocabulary that scanning and training share."""
