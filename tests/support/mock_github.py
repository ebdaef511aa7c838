"""GitHub Enterprise Server on loopback. `support.github_schemas` checks what it is sent and answers."""

from support.mock_forge import ROLES, MockForge, Refusal, route

REPO = "/repos/{owner}/{repo}"
NO_DRAFTS = "Draft pull requests are not supported in this repository."
EVENTS = {"label": "labeled", "unlabel": "unlabeled", "title": "renamed"}
REVIEW_STATES = {"REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


def invalid(message):
    error = {"resource": "PullRequest", "code": "custom", "message": message}
    return Refusal(422, {"message": "Validation Failed", "errors": [error]})


class MockGitHub(MockForge):
    KIND, OWNER, ROOT, NAMES_OF_REPOSITORY = "github", "owner", "/api/v3", 2
    ISSUE_URL = "{repo}/issues/{number}"
    NO_TOKEN = Refusal(401, {"message": "Bad credentials"})
    NO_SCOPE = Refusal(403, {"message": "Resource not accessible by personal access token"})
    NOT_FOUND = Refusal(404, {"message": "Not Found"})
    ARCHIVED = Refusal(403, {"message": "Repository was archived so is read-only."})

    def repository(self):
        repo = super().repository()
        repo.has_drafts, repo.runs, repo.check_runs, repo.unreadable = True, [], [], set()
        return repo

    def repository_in(self, request):
        if "repo" in request.names:
            return self.found(self.repositories.get("{owner}/{repo}".format(**request.names)))
        return None

    @route("GET /user")
    def account(self, request, _):
        return {"login": "bot"}

    @route(f"GET {REPO}")
    def about(self, request, repo):
        rights = {"admin": False, "push": True, "pull": True}
        owner = {"login": self.OWNER}
        return {"owner": owner, "default_branch": "main", "archived": repo.is_archived, "permissions": rights}

    @route(f"GET {REPO}/collaborators/{{username}}/permission")
    def permission(self, request, repo, user):
        self.found(user in ROLES)
        role = ROLES[user] or "read"
        return {"permission": "read" if role == "triage" else role, "role_name": role}

    @route(f"GET {REPO}/issues")
    def issues(self, request, repo):
        threads = [
            thread
            for thread in reversed(repo.threads.values())
            if thread.state == request.query["state"]
            and request.query["labels"].lower() in map(str.lower, thread.labels)
        ]
        return self.page(request, (self.issue(request, repo, thread.number) for thread in threads))

    @route(f"GET {REPO}/issues/{{issue_number}}")
    def issue(self, request, repo, number):
        thread = self.found(repo.threads.get(number))
        return {
            "number": number,
            "html_url": repo.issue_url(number),
            "title": thread.title,
            "body": thread.body or None,
            "user": {"login": thread.by},
            "state": thread.state,
            "labels": [{"name": name} for name in thread.labels],
            "updated_at": thread.time,
        } | ({"pull_request": {"html_url": f"{repo.url}/pull/{number}"}} if thread.branch else {})

    @route(f"GET {REPO}/issues/{{issue_number}}/events")
    def events(self, request, repo, number):
        events = [
            {"id": each.id, "event": EVENTS[each.kind], "actor": {"login": each.by}, "created_at": each.time}
            | ({"label": {"name": each.name}} if each.kind != "title" else {})
            for each in repo.threads[number].events
            if each.kind in EVENTS
        ]
        return self.page(request, events)

    @route(f"GET {REPO}/issues/{{issue_number}}/comments")
    def comments(self, request, repo, number):
        return self.page(request, map(_comment, repo.threads[number].comments))

    @route(f"POST {REPO}/issues/{{issue_number}}/comments")
    def add_comment(self, request, repo, number):
        repo.comment(number, request.body["body"], by="bot")
        request.status = 201
        return _comment(repo.threads[number].comments[-1])

    @route(f"DELETE {REPO}/issues/comments/{{comment_id}}")
    def delete_comment(self, request, repo, comment_id):
        for thread in repo.threads.values():
            for comment in (each for each in thread.comments if each.id == comment_id):
                request.status = 204
                return thread.comments.remove(comment)
        raise self.NOT_FOUND

    @route(f"GET {REPO}/pulls")
    def pulls(self, request, repo):
        """A fork within the same organisation has the same owner, so forks are listed too."""
        numbers = [
            number
            for number, pull in reversed(repo.pulls().items())
            if f"{self.OWNER}:{pull.branch}" == request.query["head"]
            and request.query.get("state", "open") in ("all", pull.state)
        ]
        return self.page(request, (self.pull(request, repo, number) for number in numbers))

    @route(f"GET {REPO}/pulls/{{pull_number}}")
    def pull(self, request, repo, number):
        pull = self.found(repo.pulls().get(number))
        return {
            "number": number,
            "node_id": f"{repo.name}#{number}",
            "html_url": f"{repo.url}/pull/{number}",
            "title": pull.title,
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": pull.time if pull.state == "merged" else None,
            "draft": pull.draft,
            "head": {"ref": pull.branch, "sha": repo.head(pull.branch), "repo": {"id": 1 + pull.is_fork}},
            "base": {"ref": "main", "sha": repo.head(), "repo": {"id": 1}},
        }

    @route(f"POST {REPO}/pulls")
    def open_pull(self, request, repo):
        fields = request.body
        if fields["head"] not in repo.branches:
            error = {"resource": "PullRequest", "field": "head", "code": "invalid"}
            raise Refusal(422, {"message": "Validation Failed", "errors": [error]})
        if any(pull.branch == fields["head"] and pull.state == "open" for pull in repo.pulls().values()):
            raise invalid(f"A pull request already exists for {self.OWNER}:{fields['head']}.")
        if fields["draft"] and not repo.has_drafts:
            raise invalid(NO_DRAFTS)
        number = repo.open_issue(fields["title"], fields["body"], "bot", (), fields["head"], fields["draft"])
        request.status = 201
        return self.pull(request, repo, number)

    @route(f"PATCH {REPO}/pulls/{{pull_number}}")
    def edit_pull(self, request, repo, number):
        repo.edit_issue(number, "bot", **request.body)
        return self.pull(request, repo, number)

    @route(f"GET {REPO}/pulls/{{pull_number}}/reviews")
    def reviews(self, request, repo, number):
        reviews = [
            {"id": each.id, "user": {"login": each.by}, "body": each.body}
            | {"state": REVIEW_STATES.get(each.event, each.event)}
            | ({"submitted_at": each.time} if each.event != "PENDING" else {})
            for each in repo.threads[number].reviews
        ]
        return self.page(request, reviews)

    @route(f"GET {REPO}/pulls/{{pull_number}}/comments")
    def line_comments(self, request, repo, number):
        """A comment whose line has changed since has only its original line."""
        comments = [
            _comment(each)
            | {"pull_request_review_id": review.id, "path": each.path, "original_line": each.line}
            for review in repo.threads[number].reviews
            for each in review.lines
        ]
        return self.page(request, comments)

    @route(f"GET {REPO}/commits/{{ref}}/status")
    def statuses(self, request, repo, commit):
        statuses = [
            {"context": each.context, "state": each.state, "description": each.description or None}
            for each in repo.latest_statuses(commit)
        ]
        return {"statuses": self.page(request, statuses)}

    @route(f"GET {REPO}/commits/{{ref}}/check-runs")
    def check_runs(self, request, repo, commit):
        if "checks" in repo.unreadable:
            raise self.NO_SCOPE
        of_actions = [
            {
                "id": job["id"],
                "name": job["name"],
                "conclusion": job["conclusion"],
                "head_sha": run["head_sha"],
            }
            | {"app": {"slug": "github-actions"}, "output": {"title": None, "summary": None}}
            for run, jobs in repo.runs
            for job in jobs
        ]
        runs = [run for run in repo.check_runs + of_actions if run["head_sha"] == commit]
        return {"check_runs": self.page(request, reversed(runs))}

    @route(f"GET {REPO}/actions/runs")
    def runs(self, request, repo):
        if "actions" in repo.unreadable:
            raise self.NO_SCOPE
        runs = [run for run, _ in repo.runs if run["head_sha"] == request.query["head_sha"]]
        return {"workflow_runs": self.page(request, reversed(runs))}

    @route(f"GET {REPO}/actions/runs/{{run_id}}/jobs")
    def jobs(self, request, repo, run_id):
        return {"jobs": self.page(request, next(jobs for run, jobs in repo.runs if run["id"] == run_id))}

    @route(f"GET {REPO}/actions/jobs/{{job_id}}/logs")
    def log(self, request, repo, job_id):
        raise Refusal(302, None, {"Location": f"{repo.logs_url}/{job_id}?signature=abc"})

    @route("POST /api/graphql")
    def graphql(self, request, _):
        query, given = request.body["query"], request.body["variables"]
        if query.startswith("query"):
            thread = self.repositories["{owner}/{name}".format(**given)].threads[given["number"]]
            edits = [each for each in reversed(thread.events) if each.kind == "body"]
            nodes = [{"editedAt": each.time, "editor": {"login": each.by}} for each in edits]
            history = {"totalCount": len(nodes), "nodes": nodes[:100]}
            issue = {"lastEditedAt": edits[0].time if edits else None, "userContentEdits": history}
            return {"data": {"repository": {"issue": issue}}}
        name, number = given["id"].split("#")
        repo, change = self.repositories[name], query.split("{ ")[1].partition("(")[0]
        if not repo.has_drafts:
            return {"data": {change: None}, "errors": [{"type": "UNPROCESSABLE", "message": NO_DRAFTS}]}
        repo.threads[int(number)].draft = change == "convertPullRequestToDraft"
        return {"data": {change: {"__typename": f"{change[0].upper()}{change[1:]}Payload"}}}


def _comment(comment):
    times = {"created_at": comment.time, "updated_at": comment.time}
    return {"id": comment.id, "user": {"login": comment.by}, "body": comment.body, **times}
