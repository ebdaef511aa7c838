"""A real Gitea on loopback, and what people do on it. Its tests are marked `slow`.

    with GiteaServer() as gitea:
        repo = gitea.repository(folder)
        issue = repo.open_issue("Fix add", by="stranger")
        repo.label(issue, "rolecall")

`owner` owns each repository, `writer` and `bot` may write to it, and `stranger` may only read. Rolecall is
`bot`: give it `gitea.settings` and `gitea.environment`. Each `by` names the user who acts.
"""

import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
from filelock import FileLock

from rolecall.config import cache_folder
from rolecall.embedded import module_command
from rolecall_manager.cluster.ports import ReservedPorts
from support.cluster import eventually

PACKAGE = "gitea 1.25.*"
PASSWORD = "password-of-a-test"
BOT_SCOPES = ("write:repository", "write:issue", "read:user")

APP_INI = """
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[api]
MAX_RESPONSE_ITEMS = {page_size}
DEFAULT_PAGING_NUM = {page_size}
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


def gitea_program():
    prefix = cache_folder() / "gitea"
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "complete").exists():
            subprocess.run(
                module_command("rolecall_manager.cluster.conda_forge", PACKAGE, str(prefix)), check=True
            )
    return prefix / "bin/gitea"


class GiteaServer:
    def __init__(self, page_size=50):
        self.page_size = page_size
        self._ports = ReservedPorts()
        self.port = self._ports.reserve()
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = f'[forges.test]\nkind = "gitea"\nurl = "{self.url}"\ntoken_env = "FORGE_TOKEN"\n'
        self.tokens = {}
        self._numbers = itertools.count(1)
        self._process = None

    def __enter__(self):
        self._http = httpx.Client(base_url=f"{self.url}/api/v1", timeout=60, trust_env=False)
        self._folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        try:
            self._install()
            self.start()
            self.tokens["admin"] = self.token("admin")
            for name in ("owner", "writer", "stranger"):
                self.add_user(name)
            self.environment = {"FORGE_TOKEN": self.add_user("bot", BOT_SCOPES)}
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._ports.close()
        self._http.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _install(self):
        """Gitea does not run as root, so root runs it as `nobody`, from a folder which that user can read."""
        user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        program, config = self._folder / "gitea", self._folder / "app.ini"
        shutil.copy(gitea_program(), program)
        config.write_text(
            APP_INI.format(user=user.pw_name, folder=self._folder, port=self.port, page_size=self.page_size)
        )
        self._command = [program, "--config", config]
        variables = {"HOME": str(self._folder), "USER": user.pw_name, "PATH": os.environ["PATH"]}
        self._options = {"cwd": self._folder, "env": variables, "stdin": subprocess.DEVNULL}
        if os.getuid() == 0:
            self._options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (self._folder, program, config):
                os.chown(path, user.pw_uid, user.pw_gid)
        admin = ["--username", "admin", "--password", PASSWORD, "--email", "admin@example.com", "--admin"]
        for words in (["migrate"], ["admin", "user", "create", *admin]):
            done = subprocess.run([*self._command, *words], capture_output=True, text=True, **self._options)
            assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        log = self._folder / "server.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [*self._command, "web"], stdout=output, stderr=output, **self._options
            )
        eventually(lambda: self._process.poll() is not None or self._answers(), seconds=120)
        assert self._process.poll() is None, log.read_text(errors="replace")

    def stop(self):
        """Kills the server, as a crash would. `start` brings it back."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def _answers(self):
        with suppress(httpx.TransportError):
            return self._http.get("/version").is_success
        return False

    def call(self, method, path, by="owner", **fields):
        """Calls the API, with the fields as the query of a GET and as the body of anything else."""
        content = {"params" if method == "GET" else "json": fields}
        reply = self._http.request(
            method, path, headers={"Authorization": f"token {self.tokens[by]}"}, **content
        )
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def add_user(self, name, scopes=("all",)):
        """Makes a user, and returns its token."""
        fields = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
        self.call("POST", "/admin/users", by="admin", must_change_password=False, **fields)
        self.tokens[name] = self.token(name, scopes)
        return self.tokens[name]

    def token(self, user, scopes=("all",)):
        """Makes another token for a user."""
        fields = {"name": f"token-{next(self._numbers)}", "scopes": list(scopes)}
        reply = self._http.post(f"/users/{user}/tokens", json=fields, auth=(user, PASSWORD))
        return reply.raise_for_status().json()["sha1"]

    def repository(self, folder=None, private=False, organisation=None):
        """Makes a repository whose `main` has the folder's files, or its commits if it has any."""
        fields = {"name": f"project-{next(self._numbers)}", "private": private, "default_branch": "main"}
        path = f"/orgs/{organisation}/repos" if organisation else "/user/repos"
        repo = GiteaRepository(self, self.call("POST", path, auto_init=not folder, **fields)["full_name"])
        for user in ("writer", "bot"):
            repo.call("PUT", f"/collaborators/{user}", permission="write")
        if private:
            repo.call("PUT", "/collaborators/stranger", permission="read")
        if folder:
            with tempfile.TemporaryDirectory() as copy:
                shutil.copytree(folder, copy, dirs_exist_ok=True, symlinks=True)
                if not Path(copy, ".git").exists():
                    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
                        git(copy, *words)
                git(copy, "push", repo.git_url("owner"), "HEAD:refs/heads/main")
            eventually(lambda: not repo.call("GET", "")["empty"])
        return repo


class GiteaRepository:
    """Issues and pull requests are named by their numbers. What is read comes as Gitea's own JSON."""

    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, f"{server.url}/{name}"

    def call(self, method, path, by="owner", **fields):
        return self.server.call(method, f"/repos/{self.name}{path}", by, **fields)

    def git_url(self, by="writer"):
        return self.url.replace("://", f"://{by}:{self.server.tokens[by]}@") + ".git"

    def issue_url(self, number):
        return f"{self.url}/issues/{number}"

    def open_issue(self, title, body="", by="owner", labels=()):
        number = self.call("POST", "/issues", by, title=title, body=body)["number"]
        for label in labels:
            self.label(number, label)
        return number

    def edit_issue(self, number, by="owner", **fields):
        """The fields are `title`, `body` and `state`."""
        self.call("PATCH", f"/issues/{number}", by, **fields)

    def close(self, number, by="owner"):
        self.edit_issue(number, by, state="closed")

    def _label_id(self, name):
        known = {label["name"]: label["id"] for label in self._pages("/labels")}
        return known.get(name) or self.call("POST", "/labels", name=name, color="#336699")["id"]

    def label(self, number, name, by="owner"):
        self.call("POST", f"/issues/{number}/labels", by, labels=[self._label_id(name)])

    def unlabel(self, number, name, by="owner"):
        self.call("DELETE", f"/issues/{number}/labels/{self._label_id(name)}", by)

    def comment(self, number, body, by="owner"):
        return self.call("POST", f"/issues/{number}/comments", by, body=body)["id"]

    def comments(self, number):
        return self.call("GET", f"/issues/{number}/comments")

    def pull_requests(self):
        """Returns all of them, the oldest first."""
        return sorted(self._pages("/pulls", state="all"), key=lambda pull: pull["number"])

    def _pages(self, path, **query):
        pages = (self.call("GET", path, page=page, **query) for page in itertools.count(1))
        return itertools.chain.from_iterable(itertools.takewhile(bool, pages))

    def review(self, number, body="", lines=(), event="REQUEST_CHANGES", by="writer"):
        """Each of `lines` is (path, line, text). Other events are COMMENT, APPROVED and PENDING."""
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in lines]
        return self.call("POST", f"/pulls/{number}/reviews", by, body=body, event=event, comments=comments)[
            "id"
        ]

    def set_status(self, commit, state, context="ci", description="", by="writer"):
        """The state is pending, success, failure or error."""
        self.call("POST", f"/statuses/{commit}", by, state=state, context=context, description=description)

    def commit(self, branch, files, message="Change files", by="writer"):
        """Pushes a commit of {path: text} to a branch, which starts at `main` if new. Returns its hash."""
        with tempfile.TemporaryDirectory() as folder:
            git(folder, "clone", self.git_url(by), ".")
            is_new = not git(folder, "branch", "--remotes", "--list", f"origin/{branch}")
            git(folder, "checkout", "--detach", "origin/main" if is_new else f"origin/{branch}")
            for path, text in files.items():
                Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, path).write_text(text, "utf-8")
            git(folder, "add", ".")
            git(folder, "commit", "-m", message, by=by)
            git(folder, "push", "origin", f"HEAD:refs/heads/{branch}")
            return git(folder, "rev-parse", "HEAD")

    def head(self, branch="main"):
        return self.call("GET", f"/branches/{branch}")["commit"]["id"]

    def protect(self, pattern):
        """Lets nobody push to the branches that match, as `rolecall/*` does."""
        self.call("POST", "/branch_protections", rule_name=pattern, enable_push=False)

    def archive(self):
        self.call("PATCH", "", archived=True)


def git(folder, *words, by="owner"):
    identity = ["-c", f"user.name={by}", "-c", f"user.email={by}@example.com"]
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
    done = subprocess.run(
        ["git", *identity, *words], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
