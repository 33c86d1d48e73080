"""Infer the properties of a formula. Nothing here depends on data. ``_infer`` loads SymPy."""
