"""The worker pool returns what `map` would, whatever happens to its workers."""

import time
from array import array
from concurrent import futures, interpreters
from functools import partial

import pytest

from logreg_pure.utils.worker_pool import WorkerPool

from .worker_tasks import describe_buffer, fail_in_worker, get_interpreter_id, wait_for_cancellation

MAIN_ID = interpreters.get_main().id
LONG_JOB_SECONDS = 100


def test_map_returns_results_in_order_from_other_interpreters():
    with WorkerPool(2) as pool:
        items, interpreter_ids = zip(*pool.map(get_interpreter_id, "abcdefg", LONG_JOB_SECONDS))
    assert items == tuple("abcdefg")
    assert MAIN_ID not in interpreter_ids
    assert not set(interpreter_ids) & {interpreter.id for interpreter in interpreters.list_all()}


def test_item_goes_to_the_same_worker_in_every_call():
    with WorkerPool(3) as pool:
        first = list(pool.map(get_interpreter_id, range(20), LONG_JOB_SECONDS))
        second = list(pool.map(get_interpreter_id, range(20), LONG_JOB_SECONDS))
    assert first == second
    assert len({interpreter_id for _, interpreter_id in first}) == 3


def test_short_job_runs_in_the_caller():
    assert list(WorkerPool(2).map(get_interpreter_id, "a", 0.001)) == [("a", MAIN_ID)]


def test_array_is_shared_as_a_read_only_view():
    values = array("d", [1.5, 2.5])
    function = partial(describe_buffer, values)
    with WorkerPool(2) as pool:
        assert list(pool.map(function, [1], LONG_JOB_SECONDS)) == [("d", True, 2.5)]
        values[1] = 7.0  # A copy would not see this.
        assert list(pool.map(function, [1], LONG_JOB_SECONDS)) == [("d", True, 7.0)]


def test_first_error_is_raised_after_the_earlier_results():
    def generate_items():
        yield from ["1", "not a number"]
        raise OSError("a later error")

    with WorkerPool(2) as pool:
        results = pool.map(int, generate_items(), LONG_JOB_SECONDS)
        assert next(results) == 1
        with pytest.raises(ValueError, match="not a number"):
            next(results)


def test_caller_recomputes_an_item_that_fails_only_in_a_worker():
    with WorkerPool(2) as pool:
        assert list(pool.map(fail_in_worker, "abcdef", LONG_JOB_SECONDS)) == list("abcdef")
    assert isinstance(pool.failure, RuntimeError)


def test_abandoned_call_does_not_affect_the_next():
    with WorkerPool(2) as pool:
        next(pool.map(abs, range(-9, 0), LONG_JOB_SECONDS))
        assert list(pool.map(str, [5, 6, 7], LONG_JOB_SECONDS)) == ["5", "6", "7"]


def test_platform_without_subinterpreters_runs_serially(monkeypatch):
    monkeypatch.setattr(futures, "InterpreterPoolExecutor", None)
    assert list(WorkerPool(2).map(get_interpreter_id, "a", LONG_JOB_SECONDS)) == [("a", MAIN_ID)]


def test_pool_is_serial_after_pickling():
    with WorkerPool(2) as pool:
        [copy] = pool.map(max, [[pool]], LONG_JOB_SECONDS)
        assert (copy.worker_count, pool.worker_count) == (1, 2)


def test_shutdown_cancels_a_running_task():
    timeout = 60
    start = time.monotonic()
    with WorkerPool(2) as pool:
        next(pool.map(wait_for_cancellation, [0, timeout, timeout], LONG_JOB_SECONDS))
    assert time.monotonic() - start < timeout
