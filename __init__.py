"""Density estimation for tables of any size."""
