"""Whether a dense matrix fits, asked before it is allocated."""

import re
from collections.abc import Iterator
from contextlib import suppress
from math import sqrt
from pathlib import Path

# The matrices of rank × rank that a fit on a kernel's approximation holds at once.
_COPIES = 10
# Round ranks, and the rows × rank² that take some minutes on two cores.
_RANKS, _PATIENCE = (10, 20, 50, 100, 200, 500, 1000, 2000), 4e12
_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, in versions 2 and 1: the files of the limit and of the use, and the prefix of the statistics.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def memory_shortage(rows: int, columns: int, copies: float = 1) -> str | None:
    """Why `copies` matrices of doubles do not fit in the free memory, or None if they do."""
    needed = 8 * copies * rows * columns
    if needed < 2**27 or needed <= (free := free_memory()):
        return None
    return f"a {rows:,} × {columns:,} matrix takes {needed / 1e9:,.1f} GB to work on, and {free / 1e9:,.1f} GB is free"


def low_rank(kernel: object, rows: int = 0) -> str:
    """For a message: a kernel's approximation at a round rank that fits the free memory, and is quick on these rows."""
    highest = min(sqrt(free_memory() / (8 * _COPIES)), sqrt(_PATIENCE / (rows or 1)), rows / 2 if rows else 1000)
    return f"nystroem(kernel={kernel}, rank={max(rank for rank in _RANKS if rank <= max(highest, _RANKS[0]))})"


def free_memory() -> int:
    """The bytes that this process can still take: of the machine, of its container or job, and under its ulimit."""
    import psutil

    free = [psutil.virtual_memory().available, *_free_in_cgroups()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken)
    return max(0, min(free))


def _free_in_cgroups() -> Iterator[int]:
    """A limit may be on any group above ours, and a container sees its own group as the root."""
    with suppress(OSError):
        for controller, group in re.findall(r"^\d+:(|memory):/(.*)$", _MEMBERSHIPS.read_text(), re.MULTILINE):
            limit, usage, prefix = _CGROUP_FILES[controller]
            for folder in (_CGROUPS / controller / each for each in (Path(group), *Path(group).parents)):
                # A group without a limit has no such file, or "max" in it.
                with suppress(OSError, ValueError):
                    free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                    yield free + _page_cache(folder, prefix)


def _page_cache(group: Path, prefix: str) -> int:
    """Files that were read count as used, but give way."""
    with suppress(OSError):
        sizes = re.findall(rf"^{prefix}(?:in)?active_file (\d+)$", (group / "memory.stat").read_text(), re.MULTILINE)
        return sum(map(int, sizes))
    return 0
