"""Joint estimates of many columns, or of columns with text: each column's own estimate, and a copula."""
