"""Optimisation problems, the solvers' interface, and the certificates of their solutions."""
