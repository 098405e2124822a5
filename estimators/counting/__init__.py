"""From rows to counts: the survey, the grid that it leads to, and the tally."""
