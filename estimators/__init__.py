"""The mathematics, on NumPy arrays: no I/O, Dask or Prefect."""
