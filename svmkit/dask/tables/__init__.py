"""Parquet tables that only the workers read."""
