"""Run a function over many items on Dask's threads, and hand the results over in order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Event
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")


def batches_of(sizes: NDArray[np.int64], total: int) -> list[slice]:
    """Cut a list of items with these sizes into runs of about `total`."""
    _, firsts = np.unique(sizes.cumsum() // total, return_index=True)
    return [slice(first, end) for first, end in pairwise([*firsts.tolist(), len(sizes)])]


def map_in_order(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    take: Callable[[Result], object],
    workers: int,
    stopping: Event | None = None,
) -> None:
    """Call `take(function(item))` for each item, `take` one at a time and in order.

    Work runs only a little ahead of `take`, so a slow taker bounds memory and disk. After an error or a
    signal, `stopping` is set while the calls in progress are awaited.
    """
    if len(items) <= 1:  # not worth importing Dask for
        for item in items:
            take(function(item))
        return
    from dask.local import get_async
    from dask.task_spec import Task, TaskRef
    from dask.threaded import pack_exception

    def make(index: int, *_: None) -> Result:
        return function(items[index])

    def hand_over(result: Result, *_: None) -> None:
        take(result)

    def after(index: int) -> list[TaskRef]:
        return [TaskRef(("take", index))] if index >= 0 else []

    graph: dict[Any, Task] = {}
    for i in range(len(items)):
        graph["make", i] = Task(("make", i), make, i, *after(i - 4 * workers))
        graph["take", i] = Task(("take", i), hand_over, TaskRef(("make", i)), *after(i - 1))
    with ThreadPoolExecutor(workers) as pool:
        try:
            # With a task always waiting in the pool, no thread idles while Dask picks the next.
            get_async(pool.submit, workers + 2, graph, ("take", len(items) - 1), pack_exception=pack_exception)
        except BaseException:
            if stopping:
                stopping.set()
            pool.shutdown(cancel_futures=True)
            raise
