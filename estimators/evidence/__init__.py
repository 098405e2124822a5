"""What the counts can vouch for: intervals, lower bounds on distances, and where mass moved."""
