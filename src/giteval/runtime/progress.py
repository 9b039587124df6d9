"""A progress bar on a terminal, and silence anywhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], object]]:
    """Yields what to call each time that one unit is done."""
    if not total or not sys.stderr.isatty():
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit="call", leave=False, dynamic_ncols=True) as bar:
        yield bar.update
