"""Run a function over many items on Dask's threads, and hand the results over in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice, pairwise
from operator import length_hint
from threading import Event
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD_PER_WORKER = 4
_LONGEST_ROUND = 1024
_NO_ITEM: Any = object()


def batches_of(sizes: NDArray[np.int64], total: int) -> list[slice]:
    """Cut a list of items with these sizes into runs of about `total`."""
    _, firsts = np.unique(sizes.cumsum() // total, return_index=True)
    return [slice(first, end) for first, end in pairwise([*firsts.tolist(), len(sizes)])]


def map_in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    take: Callable[[Result], object],
    workers: int,
    stopping: Event | None = None,
) -> None:
    """Call `take(function(item))` for each item, `take` one at a time and in order.

    Items are drawn, and work runs, only a little ahead of `take`, so memory is bounded. After an error or a
    signal, `stopping` is set while the calls in progress are awaited.
    """
    # Once glibc has freed a block this large it keeps smaller ones, so each item's arrays need no new pages.
    np.empty(30 << 20, np.uint8)
    # A Dask graph has a fixed size, so a stream of unknown length is run in rounds.
    size, waiting = length_hint(items) or _AHEAD_PER_WORKER * workers, iter(items)
    is_known = isinstance(items, Sequence)
    with ThreadPoolExecutor(workers) as pool:
        try:
            while len(opening := list(islice(waiting, 2))) == 2:
                of_round = chain(opening, waiting)
                _run_round(function, list(of_round) if is_known else of_round, max(size, 2), take, pool, workers)
                size = min(2 * size, _LONGEST_ROUND)
        except BaseException:
            if stopping:
                stopping.set()
            pool.shutdown(cancel_futures=True)
            raise
    for item in opening:  # one item is not worth importing Dask for
        take(function(item))


def _run_round(
    function: Callable[[Item], Result],
    items: list[Item] | Iterator[Item],
    size: int,
    take: Callable[[Result], object],
    pool: ThreadPoolExecutor,
    workers: int,
) -> None:
    from dask.local import get_async
    from dask.task_spec import Task, TaskRef
    from dask.threaded import pack_exception

    def draw(stream: Iterator[Item], *_: object) -> Item:
        return next(stream, _NO_ITEM)

    def make(item: Item, *_: None) -> Any:
        return _NO_ITEM if item is _NO_ITEM else function(item)

    def hand_over(result: Result, *_: None) -> None:
        if result is not _NO_ITEM:
            take(result)

    def after(step: str, index: int) -> list[TaskRef]:
        return [TaskRef((step, index))] if index >= 0 else []

    graph: dict[Any, Task] = {}
    for i in range(size):
        room_ahead = after("take", i - _AHEAD_PER_WORKER * workers)
        if isinstance(items, list):  # every task costs time under the GIL
            graph["make", i] = Task(("make", i), partial(make, items[i]), *room_ahead)
        else:
            graph["draw", i] = Task(("draw", i), partial(draw, items), *after("draw", i - 1), *room_ahead)
            graph["make", i] = Task(("make", i), make, TaskRef(("draw", i)))
        graph["take", i] = Task(("take", i), hand_over, TaskRef(("make", i)), *after("take", i - 1))
    # With a task always waiting in the pool, no thread idles while Dask picks the next.
    get_async(pool.submit, workers + 2, graph, ("take", size - 1), pack_exception=pack_exception)
