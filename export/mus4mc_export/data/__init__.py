"""Labelled windows, and their folds."""
