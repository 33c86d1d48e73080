"""Benchmarks and simulations. Run one as ``python -m tests.benchmarks.<name>``."""
