"""The counts of a whole table: its numbers, its text, and the ranks of its pairs of columns."""
