"""Arrays and tables in memory, in Dask, or stored as arrays."""
