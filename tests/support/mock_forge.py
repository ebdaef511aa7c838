"""What the mocks of GitHub and GitLab share. People act on a repository as they do in `support.gitea`."""

import hashlib
import inspect
import itertools
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from support.servers import Handler, ServerThread

ROLES = {"owner": "admin", "writer": "write", "bot": "write", "reader": "triage", "stranger": None}


class Refusal(Exception):
    def __init__(self, status, body, headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


@dataclass
class Exchange:
    method: str
    path: str
    query: dict
    body: object
    headers: dict
    route: str | None = None
    names: dict = field(default_factory=dict)
    """The values of the route's variables."""
    status: int = 200
    reply: object = None
    reply_headers: dict = field(default_factory=dict)


def route(pattern):
    """Marks a method as the answer to "METHOD /path/{name}"."""

    def mark(method):
        method.routes = [*getattr(method, "routes", ()), pattern]
        return method

    return mark


class MockForge(ServerThread):
    """A subclass has the routes, and the refusals NO_TOKEN, NO_SCOPE, NOT_FOUND and ARCHIVED."""

    def __init__(self, page_size=5):
        super().__init__(_Handler)
        self.page_size, self.repositories, self.exchanges = page_size, {}, []
        self.faults = []
        """Refusals with which the next requests are answered."""
        self.settings = (
            f'[forges.test]\nkind = "{self.KIND}"\nurl = "{self.url}"\ntoken_env = "FORGE_TOKEN"\n'
        )
        self._ticks, self._may_write = itertools.count(1), {}
        self.tokens = {"bot": self.token()}
        self.environment = {"FORGE_TOKEN": self.tokens["bot"]}

    def token(self, may_write=True):
        """Makes another token for `bot`."""
        token = digest(f"{self.url} {next(self._ticks)}")
        self._may_write[token] = may_write
        return token

    def repository(self):
        name = f"{self.OWNER}/project-{next(self._ticks)}"
        return self.repositories.setdefault(name, MockRepository(self, name))

    def act(self, by, **fields):
        """Returns the record of something that a user does, a second after whatever happened last."""
        tick = next(self._ticks)
        time = f"{datetime.fromtimestamp(1_800_000_000 + tick, UTC):%Y-%m-%dT%H:%M:%SZ}"
        return SimpleNamespace(id=tick, by=by, time=time, **fields)

    def found(self, thing):
        if not thing:
            raise self.NOT_FOUND
        return thing

    def page(self, request, items):
        size = min(int(request.query.get("per_page", 20)), self.page_size)
        number, items = int(request.query.get("page", 1)), list(items)
        if len(items) > number * size:
            query = urlencode(request.query | {"page": number + 1})
            request.reply_headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
        return items[(number - 1) * size : number * size]

    def answer(self, request):
        if self.faults:
            raise self.faults.pop(0)
        token = request.headers.get("authorization", "").removeprefix("Bearer ") or request.headers.get(
            "private-token"
        )
        if token not in self._may_write:
            raise self.NO_TOKEN
        method = self.find_route(request)
        repo = self.repository_in(request)
        if request.method != "GET" and repo:
            if not self._may_write[token]:
                raise self.NO_SCOPE
            if repo.is_archived:
                raise self.ARCHIVED
        return method(
            self, request, repo, *list(request.names.values())[self.NAMES_OF_REPOSITORY * bool(repo) :]
        )

    def find_route(self, request):
        for _, method in inspect.getmembers(type(self), inspect.isfunction):
            for pattern in getattr(method, "routes", ()):
                path = request.path.removeprefix(self.ROOT)
                if match := re.fullmatch(
                    re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", pattern), f"{request.method} {path}"
                ):
                    request.route = pattern
                    request.names = {name: typed(unquote(text)) for name, text in match.groupdict().items()}
                    return method
        raise self.NOT_FOUND


class _Handler(Handler):
    def do_GET(self):
        url, content = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        query, body = dict(parse_qsl(url.query)), json.loads(content or "null")
        request = Exchange(self.command, url.path, query, body, self.lower_headers)
        try:
            request.reply = self.server.answer(request)
        except Refusal as refusal:
            request.status, request.reply, request.reply_headers = (
                refusal.status,
                refusal.body,
                refusal.headers,
            )
        text = request.reply or "" if isinstance(request.reply, str | None) else json.dumps(request.reply)
        if (self.command, request.status) == ("GET", 200):
            request.reply_headers["ETag"] = f'W/"{digest(text)}"'
            if request.headers.get("if-none-match") == request.reply_headers["ETag"]:
                request.status, text = 304, ""
        self.server.exchanges.append(request)
        self.begin(request.status, {"Content-Type": "application/json"} | request.reply_headers)
        self.wfile.write(text.encode())

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET


class MockRepository:
    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, f"{server.url}/{name}"
        self.is_archived, self.threads, self.statuses, self.branches = False, {}, [], {"main": digest(name)}
        self.act = server.act

    def issue_url(self, number):
        return self.server.ISSUE_URL.format(repo=self.url, number=number)

    def issues(self):
        return {number: thread for number, thread in self.threads.items() if not thread.branch}

    def pulls(self):
        return {number: thread for number, thread in self.threads.items() if thread.branch}

    def open_issue(self, title, body="", by="owner", labels=(), branch=None, draft=False, is_fork=False):
        """With a branch, it is a pull request."""
        number = len(self.threads) + 1
        lists = {name: [] for name in ("labels", "events", "comments", "reviews")}
        fields = {"branch": branch, "draft": draft, "is_fork": is_fork, "state": "open", "pipeline": None}
        self.threads[number] = self.act(by, number=number, title=title, body=body, **fields, **lists)
        for label in labels:
            self.label(number, label)
        return number

    def edit_issue(self, number, by="owner", **fields):
        vars(self.threads[number]).update(fields)
        self.threads[number].events += [self.act(by, kind=name) for name in fields]

    def close(self, number, by="owner"):
        self.edit_issue(number, by, state="closed")

    def label(self, number, name, by="owner"):
        self.threads[number].labels.append(name)
        self.threads[number].events.append(self.act(by, kind="label", name=name))

    def unlabel(self, number, name, by="owner"):
        self.threads[number].labels.remove(name)
        self.threads[number].events.append(self.act(by, kind="unlabel", name=name))

    def comment(self, number, body, by="owner", is_internal=False):
        self.threads[number].comments.append(self.act(by, body=body, is_internal=is_internal))
        return self.threads[number].comments[-1].id

    def review(self, number, body="", lines=(), event="REQUEST_CHANGES", by="writer"):
        written = [self.act(by, path=path, line=line, body=text) for path, line, text in lines]
        self.threads[number].reviews.append(self.act(by, body=body, event=event, lines=written))

    def set_status(self, commit, state, context="ci", description="", by="writer", log=None, may_fail=False):
        fields = {"context": context, "description": description, "log": log, "may_fail": may_fail}
        self.statuses.append(self.act(by, commit=commit, state=state, **fields))

    def latest_statuses(self, commit):
        return {each.context: each for each in self.statuses if each.commit == commit}.values()

    def commit(self, branch, files, by="writer"):
        self.branches[branch] = digest(f"{self.branches.get(branch)} {files}")
        return self.branches[branch]

    def head(self, branch="main"):
        return self.branches[branch]

    def archive(self):
        self.is_archived = True


def digest(text):
    return hashlib.sha1(text.encode()).hexdigest()


def typed(text):
    return int(text) if text.isdecimal() and len(text) < 12 else text
