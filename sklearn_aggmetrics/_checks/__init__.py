"""Checks of the input and of a choice. Each returns findings, and none of them warns."""
