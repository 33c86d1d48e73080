"""Counting of Dask collections, partition by partition."""
