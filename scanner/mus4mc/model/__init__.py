"""Model files: their cards, their stages, and the bundled ones."""
