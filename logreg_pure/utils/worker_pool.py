"""Parallel `map` on subinterpreters, with results that do not depend on the number of workers."""

import io
import os
import sys
from array import array
from collections import deque
from itertools import cycle
lazy import pickle
lazy from collections.abc import Callable, Iterable, Iterator
lazy from concurrent import futures
lazy from typing import Self

# Serial run times below which a job does not repay starting the workers, or sending them tasks.
MIN_SECONDS_TO_START = 0.2
MIN_SECONDS_TO_DISPATCH = 0.02
# A second task per worker hides the latency of the queue. More would only use memory.
TASKS_IN_FLIGHT_PER_WORKER = 2

type SerializedFunction = tuple[int, bytes, tuple[memoryview, ...]]  # Number, pickle and buffers.


def count_usable_cores() -> int:
    """Return the number of processor cores that this process may use."""
    return os.process_cpu_count() or 1


class WorkerPool:
    """Up to `worker_count` interpreters, started on demand and stopped at the end of a `with`.

    If a worker cannot start or a task fails, the caller computes all remaining items itself. An
    error is therefore raised exactly as it would be without workers, and a platform that has no
    subinterpreters needs no special case. `failure` then holds the cause.

    >>> with WorkerPool(1) as pool:
    ...     list(pool.map(abs, [-1, 2], estimated_seconds=0))
    [1, 2]
    """

    def __init__(self, worker_count: int = 1) -> None:
        self.worker_count = int(worker_count or 1)
        self.failure: Exception | None = None
        self._workers: list[_Worker] = []
        self._cancel_flag = bytearray(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.shutdown()

    def __reduce__(self) -> tuple[type[WorkerPool], tuple[()]]:
        """Pickle as a serial pool, so that a worker starts no workers of its own."""
        return WorkerPool, ()

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], estimated_seconds: float
    ) -> Iterator[Result]:
        """Return an iterator of `function(item)` for each of `items`, in order.

        `estimated_seconds` is the serial run time of the whole job, including later calls with
        the same `function`. Workers keep `function` between such calls, so it must not change.
        Item i always goes to the same worker, where `function` may have cached data for it.
        Each `array` or `memoryview` that it refers to is shared as a read-only `memoryview`.
        Everything else, including the items and the results, is copied by `pickle`.
        """
        threshold = MIN_SECONDS_TO_DISPATCH if self._workers else MIN_SECONDS_TO_START
        if self.worker_count < 2 or estimated_seconds < threshold:
            raise_if_cancelled()
            return map(function, items)
        return self._map_in_parallel(function, iter(items))

    def shutdown(self) -> None:
        """Cancel all tasks and stop the workers. The caller computes all later results."""
        self.worker_count = 1
        self._cancel_flag[0] = 1
        for wait in False, True:  # The workers stop at the same time.
            for worker in self._workers:
                worker.executor.shutdown(wait, cancel_futures=True)
        self._workers = []

    def _map_in_parallel[Item, Result](
        self, function: Callable[[Item], Result], items: Iterator[Item]
    ) -> Iterator[Result]:
        pending: deque[tuple[Item, futures.Future[bytes] | None]] = deque()
        input_error = None
        for worker_index in cycle(range(self.worker_count)):
            try:
                item = next(items)
            except StopIteration:
                break
            except Exception as error:  # An error in an earlier item takes precedence.
                input_error = error
                break
            pending.append((item, self._submit(worker_index, function, item)))
            if len(pending) >= TASKS_IN_FLIGHT_PER_WORKER * self.worker_count:
                yield self._get_result(function, *pending.popleft())
        while pending:
            yield self._get_result(function, *pending.popleft())
        if input_error:
            raise input_error

    def _submit(
        self, worker_index: int, function: object, item: object
    ) -> futures.Future[bytes] | None:
        if self.worker_count < 2:
            return None
        try:
            if worker_index == len(self._workers):
                self._workers.append(_Worker())
            return self._workers[worker_index].submit(function, item, self._cancel_flag)
        except Exception as error:
            self.failure = error
            self.shutdown()
            return None

    def _get_result[Item, Result](
        self, function: Callable[[Item], Result], item: Item, future: futures.Future[bytes] | None
    ) -> Result:
        if future and self.worker_count > 1:
            try:
                result: Result = pickle.loads(future.result())
                return result
            except Exception as error:
                self.failure = error
                self.shutdown()
        return function(item)


SERIAL_POOL = WorkerPool()


class _Worker:
    """One interpreter, which runs its tasks in order and keeps the latest function."""

    def __init__(self) -> None:
        # A new interpreter does not inherit changes to sys.path, and must find this package.
        setup_code = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}"
        self.executor = futures.InterpreterPoolExecutor(1, initializer=exec, initargs=(setup_code,))
        self._function: object = None
        self._serialized: SerializedFunction = (0, b"", ())

    def submit(
        self, function: object, item: object, cancel_flag: bytearray
    ) -> futures.Future[bytes]:
        """Start `function(item)`. The future's result is a pickle."""
        if function != self._function:
            self._serialized = (self._serialized[0] + 1, *_serialize_function(function))
            self._function = function
        return self.executor.submit(
            _run_task, self._serialized, pickle.dumps(item), memoryview(cancel_flag)
        )


def _serialize_function(function: object) -> tuple[bytes, tuple[memoryview, ...]]:
    """Return the pickle of `function`, and the buffers that it refers to out of band."""

    class BufferSharingPickler(pickle.Pickler):
        def reducer_override(
            self, value: object
        ) -> tuple[Callable[..., object], tuple[object, ...]]:
            if not isinstance(value, array | memoryview):
                return NotImplemented  # type: ignore[no-any-return]
            view = memoryview(value).toreadonly()
            return _cast_buffer, (pickle.PickleBuffer(view), view.format)

    stream = io.BytesIO()
    buffers: list[pickle.PickleBuffer] = []
    BufferSharingPickler(stream, protocol=5, buffer_callback=buffers.append).dump(function)
    return stream.getvalue(), tuple(buffer.raw() for buffer in buffers)


def _cast_buffer(buffer: memoryview, item_format: str) -> memoryview:
    return buffer.cast(item_format)  # type: ignore[call-overload, no-any-return]


class _WorkerState:
    """What a worker keeps between tasks. Each interpreter has its own copy of this class."""

    cancel_flag: bytes | memoryview = bytes(1)
    function_number = 0
    function: Callable[[object], object]


def _run_task(serialized: SerializedFunction, item: bytes, cancel_flag: memoryview) -> bytes:
    """Return the pickled result for one pickled `item`. This runs in a worker."""
    number, function_pickle, buffers = serialized
    _WorkerState.cancel_flag = cancel_flag
    if number != _WorkerState.function_number:
        _WorkerState.function = pickle.loads(function_pickle, buffers=buffers)
        _WorkerState.function_number = number
    return pickle.dumps(_WorkerState.function(pickle.loads(item)))


def raise_if_cancelled() -> None:
    """Abort the current task if this is a worker whose pool has been shut down.

    Signals reach only the main interpreter, so a long task calls this to respond to Ctrl-C.
    """
    if _WorkerState.cancel_flag[0]:
        raise futures.CancelledError
