"""Kernel matrices and designs, and the products with them."""
