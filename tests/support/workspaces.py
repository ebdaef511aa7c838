"""A worker's context on real files and in the real sandbox, without a cluster around it."""

import os
import time
from contextlib import nullcontext
from types import SimpleNamespace

from rolecall.config import Settings
from rolecall.files.checkouts import subfolder_of
from rolecall.files.history import History
from rolecall.files.snapshots import take_snapshot, take_surroundings
from rolecall.models.interface import Stop
from rolecall.protocol.job_spec import JobSpec, Testing
from rolecall.store.blobs import BlobFacts
from rolecall_workers.workspace import Workspace


class Blobs(dict):
    has = dict.__contains__

    def put(self, name, file, parts=()):
        file.seek(0)
        self[name], self[name, "parts"] = file.read(), list(parts)

    def facts(self, name):
        return BlobFacts(name, len(self[name]), self[name, "parts"])

    def latest(self, lineages):
        return next(filter(None, map(self.get, lineages)), None)

    def note_latest(self, lineages, name):
        self.update(dict.fromkeys(lineages, name))

    def chunks(self, name):
        return [self[name]]

    def find_attachment(self, job, name):
        return self.get(name)


class Context:
    """`answer` is what the user says to each question, and `questions` collects them."""

    job_id, answer = "job", None
    _shared = {}

    def __init__(self, repo, **testing):
        self.questions, self.setups, blobs = [], [], Blobs()
        snapshot = take_snapshot(str(repo), blobs)
        self.job = JobSpec(goal="Go.", model="local", snapshot=snapshot.commit, testing=Testing(**testing))
        if subfolder := subfolder_of(repo):
            around = take_surroundings(repo, subfolder, blobs, ())
            self.job = self.job.but(subfolder=subfolder, surroundings=around)
        self.settings = Settings(home=repo.parent / "home")
        self.store = SimpleNamespace(blobs=blobs)
        self.history = History(snapshot.commit, blobs, blobs.get)
        self.attempt = SimpleNamespace(
            stop=Stop(),
            attachment=blobs.get,
            attach=blobs.__setitem__,
            lease=SimpleNamespace(pending=SimpleNamespace(attachments={}), flush=lambda: None),
            note=lambda action, **facts: action == "setup" and self.setups.append(facts["command"]),
            checkpoint=lambda: None,
            check_in=lambda: None,
            check_stop=lambda: None,
            sleep=time.sleep,
        )
        self.admission = SimpleNamespace(
            cores=nullcontext, reserved=nullcontext, wait_for_disk=lambda *_: None, full_disks=lambda: 0
        )
        self.workspace = Workspace(self)

    def shared(self, name, make):
        if (key := (name, os.environ["PATH"], self.settings.sandbox)) not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def redact(self, text):
        return text

    def ask_user(self, kind, text):
        self.questions.append(text)
        return self.answer

    def run(self, command, changes=None):
        """Runs the command as verification does: in a fresh folder, on the snapshot with these changes."""
        files = {}
        for number, (path, text) in enumerate((changes or {}).items()):
            files[path] = self.settings.home.with_name(f"change-{number}")
            files[path].write_text(text)
        with Workspace(self, self.workspace.amended(files)) as fresh:
            return fresh.run(command, 120)
