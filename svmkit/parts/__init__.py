"""The interfaces of the eight kinds of part. They import nothing heavier than NumPy."""
