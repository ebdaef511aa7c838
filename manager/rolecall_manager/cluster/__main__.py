"""Starts a supervisor in the background, and exits once it listens. The one argument is the home."""

import asyncio
import fcntl
import json
import logging
import os
import secrets
import socket
import sys
from pathlib import Path

from rolecall.embedded import ClusterPaths
from rolecall.installation import code_digest
from rolecall_manager.cluster.supervisor import Supervisor

home = ClusterPaths(Path(sys.argv[1]))
os.umask(0o077)
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")

# The lock is held until exit, so this waits for the previous supervisor to finish stopping.
lock = home.supervisor_lock.open("w")
fcntl.flock(lock, fcntl.LOCK_EX)

listener = socket.create_server(("127.0.0.1", 0))
token, proof = secrets.token_hex(16), secrets.token_hex(16)
address = {"port": listener.getsockname()[1], "token": token, "proof": proof, "code": code_digest()}
home.address.write_text(json.dumps(address))
if os.fork():
    os._exit(0)
os.setsid()
asyncio.run(Supervisor(home, token, proof).serve(listener))
