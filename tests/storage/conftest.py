import pytest

from rolecall.store import Store
from support.cache import cache_with_downloads_only
from support.redis_server import RedisServer


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def store(redis, tmp_path):
    return Store(redis.url, "rolecall", storage_url=str(tmp_path / "storage"))


@pytest.fixture
def new_host(tmp_path, monkeypatch):
    """Gives this process an empty cache, and returns it."""
    homes = iter([cache_with_downloads_only(tmp_path / f"host-{number}") for number in range(5)])

    def switch():
        monkeypatch.setenv("XDG_CACHE_HOME", home := next(homes))
        return tmp_path / home / "rolecall"

    return switch
