"""Tuning and comparing on a cluster."""
