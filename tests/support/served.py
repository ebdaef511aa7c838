"""`rolecall serve` on a free port of a test's cluster."""

import json
from urllib.parse import parse_qs, urlsplit

import httpx

from support.cluster import eventually

TOKEN = "test-token-0123456789"


class Served(httpx.Client):
    """A client that sends the token."""

    def __init__(self, cluster, *arguments, **variables):
        variables = {"ROLECALL_TOKEN": TOKEN} | variables
        self.process = cluster.start("serve", "--port", "0", *arguments, **variables)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.stderr.read()
        link = urlsplit(self.link)
        self.url = f"http://{link.netloc}"
        self.token = variables["ROLECALL_TOKEN"] or parse_qs(link.query)["token"][0]
        headers = {"authorization": f"Bearer {self.token}"}
        super().__init__(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def submit(self, goal="Go.", **options):
        """Gives the job's path."""
        response = self.post("/v1/jobs", json={"goal": goal, "no_memory": True} | options)
        assert response.status_code == 201, response.text
        return response.headers["location"]

    def until(self, job, field):
        return eventually(lambda: (found := self.get(job).json())[field] and found)

    def log_of(self, job):
        return list(events_in(self.get(f"{job}/events").iter_lines()))

    def stop(self):
        """Gives all that it has logged."""
        self.close()
        self.process.terminate()
        log = self.process.communicate(timeout=30)[1]
        assert (self.process.returncode, "Traceback" in log, "Warning:" in log) == (0, False, False), log
        return log


def events_in(lines):
    return (json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: "))
