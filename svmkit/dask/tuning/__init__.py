"""Tuning on a cluster."""
