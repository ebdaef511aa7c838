"""A real Redis server, or a Sentinel."""

import re
import socket
from contextlib import suppress

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from rolecall_manager.cluster.redis_program import redis_program
from support.servers import ServerProcess

PASSWORD = "pass/word@of:redis"
QUOTED_PASSWORD = "pass%2Fword%40of%3Aredis"


class RedisServer(ServerProcess):
    def __init__(self, folder, *settings, host="127.0.0.1", tls=None, sentinel=False, within=()):
        """`tls` is a trustme authority. `within` is a command to run the server under."""
        folder.mkdir(parents=True)
        self.host, self.port = host, self.ports.reserve()
        super().__init__(
            folder, [*within, redis_program(), folder / "redis.conf", *["--sentinel"] * sentinel]
        )
        lines = [f"bind {host}", f"port {0 if tls else self.port}", f"requirepass {PASSWORD}"]
        lines += [] if sentinel else ["appendonly yes", 'save ""', f"masterauth {PASSWORD}"]
        self.authority = folder / "ca.pem"
        if tls:
            tls.cert_pem.write_to_path(self.authority)
            tls.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
            lines += [f"tls-port {self.port}", "tls-cert-file own.pem", "tls-key-file own.pem"]
            lines += ["tls-ca-cert-file ca.pem", "tls-auth-clients no", "tls-replication yes"]
        (folder / "redis.conf").write_text("\n".join([*lines, *settings]))
        self.url = f"{'rediss' if tls else 'redis'}://:{QUOTED_PASSWORD}@{host}:{self.port}/0"
        self.url += f"?ssl_ca_certs={self.authority}" if tls else ""
        self.client = redis.Redis.from_url(
            self.url, socket_timeout=5, protocol=2, retry=Retry(NoBackoff(), 1), decode_responses=True
        )

    def keys(self):
        return {key.partition(":")[2] for key in self.client.scan_iter(count=1000)}

    def needs_rewrite(self):
        """Says whether it has refused writes, and no rewrite has run from start to end since."""
        info = self.client.info()
        since = (self._folder / "server.log").read_text().rpartition("AOF write error looks solved")[2]
        is_rewritten = re.search(r"(?s)rewriting started.*rewrite finished successfully", since)
        return "errorstat_MISCONF" in info and not (info["aof_last_write_status"] == "ok" and is_rewritten)

    def answers(self):
        with suppress(redis.ConnectionError, socket.timeout):
            return self.client.ping()
        return False
