"""How much the rows depend on each other: by their order, or by the clusters that they are in."""
