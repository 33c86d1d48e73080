"""Displays that work like scikit-learn's. matplotlib is imported when one is drawn."""
