"""Connecting to a cluster, and handing it tasks. Dask itself is imported only on connecting."""
