"""Monte Carlo studies of the L1 risk, over laws, methods, sizes and repeats."""
