import math

import pytest
from hypothesis import HealthCheck, settings

from logreg_pure.tables import reader
from logreg_pure.utils import worker_pool

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]


def is_slow(item):
    return item.get_closest_marker("slow") is not None


@pytest.fixture
def workers(monkeypatch):
    """Run even tiny jobs in parallel. Return a list of the pools that start their workers."""
    started_pools = []
    submit = worker_pool.WorkerPool._submit

    def record_pool(pool, *arguments):
        if pool not in started_pools:
            started_pools.append(pool)
        return submit(pool, *arguments)

    monkeypatch.setattr(worker_pool.WorkerPool, "_submit", record_pool)
    monkeypatch.setattr(worker_pool, "MIN_SECONDS_TO_START", -math.inf)
    monkeypatch.setattr(worker_pool, "MIN_SECONDS_TO_DISPATCH", -math.inf)
    monkeypatch.setattr(reader, "BATCH_CHARACTERS", 1)
    return started_pools
