"""Decreasing and block-decreasing densities."""
