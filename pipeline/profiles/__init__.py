"""Profiles of whole tables: the pass, the estimates, and merges."""
