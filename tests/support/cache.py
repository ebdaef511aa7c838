"""Makes a cache folder in which a cluster finds no job's files, and has nothing to download again."""

from pathlib import Path

from rolecall.config import cache_folder
from rolecall_manager.cluster.redis_program import redis_program


def cache_with_downloads_only(folder):
    """Returns the value for XDG_CACHE_HOME."""
    shared, own = cache_folder(), folder / "rolecall"
    own.mkdir(parents=True)
    (shared / "hub").mkdir(exist_ok=True)
    (own / "hub").symlink_to(shared / "hub")
    if Path(redis_program()).is_relative_to(shared):
        (own / "valkey").symlink_to(shared / "valkey")
    return str(folder)
