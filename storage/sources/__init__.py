"""Tables of every kind, as partitions that workers read in chunks."""
