"""A model's figures, plots and report."""
