import pytest

from support.fleet import Fleet
from support.redis_server import RedisServer


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis", "appendfsync always") as server:
        yield server


@pytest.fixture
def fleet(redis, model, tmp_path):
    """With no Chroma, so its jobs must go without memory."""
    with Fleet(tmp_path / "fleet", model.url, redis.url, ROLECALL_LEASE_SECONDS="4") as fleet:
        fleet.store.connection.check_writable()
        yield fleet
