"""Whether a dense matrix fits, asked before it is allocated."""


def memory_shortage(rows: int, columns: int, copies: float = 1) -> str | None:
    """Why `copies` matrices of doubles do not fit in the free memory, or None if they do."""
    needed = 8 * copies * rows * columns
    if needed < 2**27:
        return None
    import psutil

    free = psutil.virtual_memory().available
    if needed <= free:
        return None
    return f"a {rows:,} × {columns:,} matrix takes {needed / 1e9:,.1f} GB to work on, and {free / 1e9:,.1f} GB is free"
