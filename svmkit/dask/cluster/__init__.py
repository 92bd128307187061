"""Work on a Dask cluster that an address names. Dask itself is imported only on connecting."""
