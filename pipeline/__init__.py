"""The settings, each stage as a Dask graph, and the public results."""
