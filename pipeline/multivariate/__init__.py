"""The stages of a joint estimate with a copula, and what is made from one."""
