"""Fitting, cross-validation and distillation."""
