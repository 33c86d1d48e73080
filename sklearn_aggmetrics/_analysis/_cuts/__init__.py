"""The best cuts of scores, and a classifier that tunes them."""
