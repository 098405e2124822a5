"""Kernel estimates: the kernels, their sums over rows or cells, and the rules for a bandwidth."""
