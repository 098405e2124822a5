"""Prefect flows: one task a stage."""
