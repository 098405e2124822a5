"""Bytes in and out: table sources split into partitions, and the Zarr store."""
