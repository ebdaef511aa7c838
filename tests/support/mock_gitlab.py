"""GitLab on loopback. `support.gitlab_client` checks what it is sent and answers."""

import re

from support.mock_forge import ROLES, MockForge, Refusal, route

PROJECT = "/projects/{id}"
ISSUE, REQUEST = f"{PROJECT}/issues/{{iid}}", f"{PROJECT}/merge_requests/{{iid}}"
PROJECTS_BOT = "project_7_bot_4ffca233d8298ea1"
USERS = [*ROLES, PROJECTS_BOT, "blocked"]
LEVELS = {"admin": 50, "write": 30, "triage": 20}
SYSTEM_NOTES = {
    "title": '<p>changed title from <code class="idiff">Old</code> to <code class="idiff">New</code></p>',
    "body": "changed the description",
    "tick": "marked the checklist item **Test it** as completed",
    "mention": "mentioned in issue #9",
}


class MockGitLab(MockForge):
    KIND, OWNER, ROOT, NAMES_OF_REPOSITORY = "gitlab", "group/subgroup", "/api/v4", 1
    ISSUE_URL = "{repo}/-/issues/{number}"
    NO_TOKEN = Refusal(401, {"message": "401 Unauthorized"})
    NO_SCOPE = Refusal(403, {"error": "insufficient_scope", "scope": "api"})
    NOT_FOUND = Refusal(404, {"message": "404 Not found"})
    ARCHIVED = Refusal(403, {"message": "403 Forbidden"})

    def repository(self):
        repo = super().repository()
        repo.parents = {}
        return repo

    def repository_in(self, request):
        return self.found(self.repositories.get(request.names["id"])) if "id" in request.names else None

    @route("GET /user")
    def account(self, request, _):
        return _user("bot")

    @route("GET /users")
    def users(self, request, _):
        return [_user(name) for name in USERS if name == request.query["username"].lower()]

    @route("GET /users/{user_id}")
    def user(self, request, _, user_id):
        return _user(USERS[user_id - 1]) | {"bot": USERS[user_id - 1] == PROJECTS_BOT}

    @route(f"GET {PROJECT}")
    def project(self, request, repo):
        return {"default_branch": "main", "archived": repo.is_archived}

    @route(f"GET {PROJECT}/members/all/{{user_id}}")
    def member(self, request, repo, user_id):
        name = USERS[user_id - 1]
        level = LEVELS[self.found(ROLES.get(name, "write"))]
        return _user(name) | {"access_level": level, "state": "blocked" if name == "blocked" else "active"}

    @route(f"GET {PROJECT}/issues")
    def issues(self, request, repo):
        issues = [self.issue(request, repo, number) for number in reversed(repo.issues())]
        state, label = request.query["state"], request.query["labels"]
        return self.page(
            request, (each for each in issues if each["state"] == state and label in each["labels"])
        )

    @route(f"GET {ISSUE}")
    def issue(self, request, repo, number):
        return _thread(self.found(repo.issues().get(number))) | {"web_url": repo.issue_url(number)}

    @route(f"GET {ISSUE}/resource_label_events")
    def label_events(self, request, repo, number):
        actions = {"label": "add", "unlabel": "remove"}
        events = [
            {"id": each.id, "user": _user(each.by), "created_at": each.time}
            | {"action": actions[each.kind], "label": each.name and {"name": each.name}}
            for each in repo.threads[number].events
            if each.kind in actions
        ]
        return self.page(request, events)

    @route(f"GET {ISSUE}/notes")
    @route(f"GET {REQUEST}/notes")
    def notes(self, request, repo, number):
        """A review's comments are ordinary notes once it is submitted. A bare approval is a system note."""
        thread = self._thread_in(request, repo, number)
        notes = [_note(each) | ({"internal": True} if each.is_internal else {}) for each in thread.comments]
        notes += [_note(each, SYSTEM_NOTES[each.kind]) for each in thread.events if each.kind in SYSTEM_NOTES]
        for review in thread.reviews:
            if review.event == "APPROVED":
                notes.append(_note(review, "approved this merge request"))
            elif review.event != "PENDING":
                notes.append(_note(review))
                for each in review.lines:
                    place = {
                        "new_path": each.path,
                        "old_path": each.path,
                        "new_line": each.line,
                        "old_line": None,
                    }
                    notes.append(_note(each) | {"position": place, "created_at": review.time})
        notes.sort(key=lambda note: note["created_at"], reverse=request.query.get("sort") != "asc")
        return self.page(request, notes)

    @route(f"GET {REQUEST}/discussions")
    def discussions(self, request, repo, number):
        """`glab` reads the notes of a merge request here."""
        return [{"notes": [note]} for note in self.notes(request, repo, number)]

    @route(f"POST {ISSUE}/notes")
    @route(f"POST {REQUEST}/notes")
    def add_note(self, request, repo, number):
        thread = self._thread_in(request, repo, number)
        repo.comment(number, request.body["body"], by="bot")
        request.status = 201
        return _note(thread.comments[-1])

    @route(f"DELETE {ISSUE}/notes/{{note_id}}")
    @route(f"DELETE {REQUEST}/notes/{{note_id}}")
    def delete_note(self, request, repo, number, note_id):
        notes = self._thread_in(request, repo, number).comments
        notes.remove(self.found(next((each for each in notes if each.id == note_id), None)))
        request.status = 204

    def _thread_in(self, request, repo, number):
        return self.found((repo.issues() if "/issues/" in request.route else repo.pulls()).get(number))

    @route(f"GET {PROJECT}/merge_requests")
    def merge_requests(self, request, repo):
        pulls = [
            each for each in reversed(repo.pulls().values()) if each.branch == request.query["source_branch"]
        ]
        return self.page(request, (_merge_request(repo, pull) for pull in pulls))

    @route(f"GET {REQUEST}")
    def merge_request(self, request, repo, number):
        pull = self.found(repo.pulls().get(number))
        return _merge_request(repo, pull) | {"head_pipeline": pull.pipeline and {"sha": pull.pipeline}}

    @route(f"POST {PROJECT}/merge_requests")
    def open_merge_request(self, request, repo):
        branch = request.body["source_branch"]
        if branch not in repo.branches:
            raise Refusal(400, {"message": {"source_branch": ["does not exist"]}})
        if any(pull.branch == branch and pull.state == "open" for pull in repo.pulls().values()):
            raise Refusal(
                409, {"message": ["Another open merge request already exists for this source branch"]}
            )
        request.status = 201
        return self.edit_merge_request(request, repo, repo.open_issue("", by="bot", branch=branch))

    @route(f"PUT {REQUEST}")
    def edit_merge_request(self, request, repo, number):
        pull = repo.pulls()[number]
        pull.title, pull.body = request.body["title"], request.body.get("description", pull.body)
        pull.draft = bool(re.match(r"\[draft\]|\(draft\)|draft:", pull.title, re.IGNORECASE))
        return self.merge_request(request, repo, number)

    @route(f"GET {PROJECT}/repository/commits/{{sha}}")
    def commit(self, request, repo, sha):
        return {"id": sha, "parent_ids": self.found(repo.parents.get(sha))}

    @route(f"GET {PROJECT}/repository/commits/{{sha}}/statuses")
    def statuses(self, request, repo, sha):
        """Each status is taken to be in a pipeline of its own, so that earlier ones are listed too."""
        statuses = [
            {"id": each.id, "name": each.context, "status": each.state.replace("failure", "failed")}
            | {"description": each.description or None, "allow_failure": each.may_fail}
            for each in repo.statuses
            if each.commit == sha
        ]
        return self.page(request, statuses)

    @route(f"GET {PROJECT}/jobs/{{job_id}}/trace")
    def trace(self, request, repo, job_id):
        return self.found(next(each.log for each in repo.statuses if each.id == job_id))


def _user(name):
    return {"id": USERS.index(name) + 1, "username": name}


def _thread(thread):
    return {
        "id": thread.id,
        "iid": thread.number,
        "title": thread.title,
        "description": thread.body or None,
        "author": _user(thread.by),
        "state": "opened" if thread.state == "open" else thread.state,
        "labels": list(thread.labels),
        "created_at": thread.time,
    }


def _merge_request(repo, pull):
    return _thread(pull) | {
        "web_url": f"{repo.url}/-/merge_requests/{pull.number}",
        "draft": pull.draft,
        "source_branch": pull.branch,
        "source_project_id": 1 + pull.is_fork,
        "target_project_id": 1,
        "sha": repo.head(pull.branch),
    }


def _note(record, of_system=None):
    fields = {
        "id": record.id,
        "author": _user(record.by),
        "created_at": record.time,
        "updated_at": record.time,
    }
    return fields | {"body": of_system or record.body, "system": bool(of_system)}
