"""All that knows Dask. Each package imports only from those before it: client, partitions, tables, workflows."""
