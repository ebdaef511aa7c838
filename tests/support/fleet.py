"""Managers and workers that are run by hand, as on many hosts. Each has a cache folder of its own."""

import itertools
import subprocess

from rolecall.config import cache_folder
from rolecall.embedded import module_command
from rolecall.lazy import lazy
from rolecall.store import Store
from support.cluster import NO_REPEATS, Cluster, eventually


class Fleet(Cluster):
    def __init__(self, folder, model_url, redis_url, settings="", **variables):
        folder.mkdir(parents=True, exist_ok=True)
        super().__init__(folder, model_url, NO_REPEATS + settings, ROLECALL_REDIS_URL=redis_url, **variables)
        self.caches = folder
        self._numbers = itertools.count(1)

    @lazy
    def store(self):
        """It is opened late, since that marks the data with today's format."""
        return Store(
            self.environment["ROLECALL_REDIS_URL"], self.environment.get("ROLECALL_KEY_PREFIX", "rolecall")
        )

    def join(self, role, concurrency=8, within=(), **variables):
        """Starts the process of `rolecall manager` or `worker`. The model server knows it by its `key`."""
        name = f"{role}-{next(self._numbers)}"
        cache = self.caches / name / "rolecall"
        cache.mkdir(parents=True)
        (cache_folder() / "hub").mkdir(exist_ok=True)
        (cache / "hub").symlink_to(cache_folder() / "hub")
        (self.home / "logs").mkdir(parents=True, exist_ok=True)
        own = {"XDG_CACHE_HOME": str(cache.parent), "OPENAI_API_KEY": f"sk-test-{name}"}
        module = ["rolecall_manager"] if role == "manager" else ["rolecall_workers", role, str(concurrency)]
        with (self.home / "logs" / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                [*within, *module_command(*module)],
                env=self.environment | own | variables,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        process.role, process.key = role, own["OPENAI_API_KEY"]
        self._started.append(process)
        return process

    def ready(self, *processes):
        def are_listed():
            assert all(process.poll() is None for process in processes), self.logs()
            return {process.pid for process in processes} <= {
                each.pid for each in self.store.queues.members()
            }

        eventually(are_listed, 120)
        return processes

    def up(self, *roles):
        return self.ready(*map(self.join, roles))
