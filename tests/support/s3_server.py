"""A real S3 server: SeaweedFS, on loopback, with its telemetry off."""

import json
import socket
import sys
from contextlib import suppress
from pathlib import Path

import httpx
from obstore.store import S3Store

from support.servers import ServerProcess

WEED = Path(sys.prefix, "runners/seaweedfs/bin/weed")
KEYS = {"AWS_ACCESS_KEY_ID": "test-access", "AWS_SECRET_ACCESS_KEY": "s3-secret-0123456789abcdef"}


class S3Server(ServerProcess):
    def __init__(self, folder):
        folder.mkdir(parents=True)
        keys = dict(zip(("accessKey", "secretKey"), KEYS.values(), strict=True))
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {
            f"{part}.port{kind}": self.ports.reserve()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        options = ports | {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": ".", "master.telemetry": "false"}
        options |= {
            "s3": "true",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "master.volumeSizeLimitMB": 256,
        }
        options |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock", "volume.max": 50}
        options |= {"volume.minFreeSpace": "100MiB", "master.raftHashicorp": "true"}
        command = [WEED, "server", *(f"-{name}={value}" for name, value in options.items())]
        super().__init__(folder, command, {"HOME": str(folder)})
        self._filer, self._port = f"http://127.0.0.1:{ports['filer.port']}", ports["s3.port"]
        endpoint = f"http://127.0.0.1:{self._port}"
        self.variables = KEYS | {"ROLECALL_STORAGE_URL": f"s3://jobs/team?endpoint={endpoint}"}
        self.bucket = S3Store(
            "jobs",
            endpoint=endpoint,
            access_key_id=keys["accessKey"],
            secret_access_key=keys["secretKey"],
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def names(self):
        return [each["path"] for each in self.bucket.list("team").collect()]

    def answers(self):
        with suppress(Exception), socket.create_connection(("127.0.0.1", self._port), 1):
            httpx.post(f"{self._filer}/buckets/jobs/", trust_env=False)
            self.bucket.put("probe", b"." * 5000)
            return bool(self.bucket.get("probe").bytes())
        return False
