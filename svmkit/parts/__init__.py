"""The interfaces of the kinds of part. They import nothing heavier than NumPy."""
