"""Rows that are in partitions, as Dask holds them."""
