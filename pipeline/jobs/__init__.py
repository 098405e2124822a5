"""Job files and their runs: updates, and drift."""
