"""A hint to the C library, for readers that make and drop a few megabytes of arrays at a time."""

import numpy as np


def keep_freed_memory() -> None:
    """Once glibc has freed a block, it keeps smaller ones for reuse (mallopt(3), M_MMAP_THRESHOLD).

    Otherwise each batch's arrays are paged in anew, which can take a third of the reading time.
    """
    np.empty(30 << 20, np.uint8)
