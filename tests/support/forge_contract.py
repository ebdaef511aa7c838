"""What every forge's adapter must do. A test class inherits these tests, and has a fixture `repo`."""

import tomllib
from dataclasses import replace

import pytest

from rolecall.config import Settings
from rolecall.forges import account_on, open_forge
from rolecall.forges.interface import FailedCheck, ForgeRefused, PullRequestText, RepositoryInfo

TEXT = PullRequestText("Fix add", "It subtracted.", is_draft=False)


def settings_of(server):
    return Settings.model_validate(tomllib.loads(server.settings))


def forge_of(repo, token=None, suffix=""):
    environment = {"FORGE_TOKEN": token or repo.server.tokens["bot"]}
    return open_forge(repo.url + suffix, settings_of(repo.server), environment)


def new_pull(repo, branch, text=TEXT):
    repo.commit(branch, {"calc.py": f"def add(a, b):\n    return a + b  # {branch}\n"})
    return forge_of(repo).open_pull_request(branch, "main", text)


class ForgeContract:
    """The methods that are no tests act on a mock. A real forge overrides them."""

    def stored(self, repo, pull):
        """Returns the pull request's `title`, `body` and `draft`, as the forge has them."""
        return dict(vars(repo.threads[pull.number]))

    def open_from_fork(self, repo, branch):
        repo.commit(branch, {})
        repo.open_issue("Mine", by="stranger", branch=branch, is_fork=True)

    def reading_token(self, server):
        return server.token(may_write=False)

    def let_a_second_pass(self):
        """On a mock, each act takes one."""

    @pytest.fixture
    def forge(self, repo):
        return forge_of(repo)

    def test_an_account_with_write_access_tells_writers_from_others(self, repo, forge):
        assert account_on(settings_of(repo.server).forges["test"], repo.server.environment) == "bot"
        assert (forge.account(), forge.info()) == ("bot", RepositoryInfo("main", False, True))
        people = ("owner", "writer", "reader", "stranger", "nobody-at-all", "ci[bot]", "Ghost", "", "..")
        assert [name for name in people if forge.can_write(name)] == ["owner", "writer"]

    def test_labelled_issues_come_oldest_first_over_several_pages(self, repo, forge):
        repo.open_issue("Has no label")
        assert forge.labelled_issues("many") == []
        first = repo.open_issue("First", "Do it.", labels=["many"])
        rest = [repo.open_issue("More", labels=["many"]) for _ in range(repo.server.page_size + 2)]
        repo.close(closed := rest.pop())
        repo.label(new_pull(repo, "labelled").number, "many")
        issues = forge.labelled_issues("many")
        assert [issue.number for issue in issues] == [first, *rest]
        assert issues[0] == forge.issue(first)
        assert (issues[0].url, issues[0].body, issues[0].author) == (repo.issue_url(first), "Do it.", "owner")
        assert (issues[1].body, issues[1].is_open, forge.issue(closed).is_open) == ("", True, False)
        assert forge.labelled_issues("unknown") == []

    def test_the_last_labelling_names_who_put_the_label_on(self, repo, forge):
        issue = forge.issue(repo.open_issue("Label me", by="stranger"))
        assert forge.last_labelling(issue, "mine") is None
        repo.label(issue.number, "mine")
        first = forge.last_labelling(issue, "mine")
        repo.unlabel(issue.number, "mine")
        assert forge.last_labelling(issue, "mine") == first
        repo.label(issue.number, "mine", by="writer")
        repo.label(issue.number, "other")
        last = forge.last_labelling(issue, "mine")
        assert (first.actor, last.actor) == ("owner", "writer")
        assert last.id != first.id

    def test_a_strangers_edit_after_the_label_is_noticed(self, repo):
        assert self.taken_for_edited(repo) == ["body", "title"]

    def taken_for_edited(self, repo):
        forge = forge_of(repo)
        cases = ["untouched", "edited before", "body", "title", "a writer's own", "discussed"]
        numbers = {
            case: repo.open_issue(case, "Old", "writer" if "own" in case else "stranger") for case in cases
        }
        repo.edit_issue(numbers["edited before"], "stranger", title="Newer", body="New")
        self.let_a_second_pass()
        for number in numbers.values():
            repo.label(number, "go")
        self.let_a_second_pass()
        repo.edit_issue(numbers["body"], "stranger", body="New")
        repo.edit_issue(numbers["body"], "writer", body="A later edit does not hide it.")
        repo.edit_issue(numbers["title"], "stranger", title="New")
        repo.edit_issue(numbers["a writer's own"], "writer", title="New", body="New")
        repo.comment(numbers["discussed"], "changed the description", by="stranger")
        issues = {case: forge.issue(number) for case, number in numbers.items()}
        return [
            case
            for case, issue in issues.items()
            if forge.may_have_been_edited(issue, forge.last_labelling(issue, "go").time)
        ]

    @pytest.mark.parametrize("place", ["issue", "pull"])
    def test_comments_are_added_listed_and_deleted(self, repo, forge, place):
        thread = forge.issue(repo.open_issue("Talk")) if place == "issue" else new_pull(repo, "talk")
        repo.edit_issue(thread.number, title="An event is no comment")
        repo.comment(thread.number, "你好", by="stranger")
        forge.add_comment(thread, "Which one?")
        theirs, ours = forge.comments(thread)
        assert (theirs.author, theirs.body, ours.author, ours.body) == (
            "stranger",
            "你好",
            "bot",
            "Which one?",
        )
        forge.delete_comment(thread, ours)
        forge.delete_comment(thread, ours)
        assert forge.comments(thread) == [theirs]

    def test_a_pull_requests_comments_include_submitted_reviews_but_no_approvals(self, repo, forge):
        pull = new_pull(repo, "reviewed")
        repo.comment(pull.number, "A comment")
        repo.review(pull.number, "Not yet", [("calc.py", 2, "Drop the remark")])
        repo.review(pull.number, "Good", [("calc.py", 1, "Nice")], event="APPROVED", by="owner")
        repo.review(pull.number, "Unsent", [("calc.py", 1, "Unsent too")], event="PENDING", by="owner")
        comments = forge.comments(pull)
        assert [(each.author, each.body, each.path, each.line) for each in comments] == [
            ("owner", "A comment", None, None),
            ("writer", "Not yet", None, None),
            ("writer", "Drop the remark", "calc.py", 2),
        ]
        assert len({each.id for each in comments}) == 3

    def test_a_branch_gets_one_pull_request_which_is_found_in_any_state(self, repo, forge):
        branch = "rolecall/7-fix-add"
        assert forge.pull_request_from(branch) is None
        pull = new_pull(repo, branch)
        assert (pull.branch, pull.head, pull.state, pull.is_draft) == (
            branch,
            repo.head(branch),
            "open",
            False,
        )
        assert forge.open_pull_request(branch, "main", TEXT) == pull == forge.pull_request(pull.number)
        repo.close(pull.number)
        assert forge.pull_request_from(branch) == replace(pull, state="closed")
        second = forge.open_pull_request(branch, "main", TEXT)
        assert forge.pull_request_from(branch).number == second.number != pull.number

    def test_a_pull_request_that_another_manager_has_just_opened_is_returned(self, repo, forge, monkeypatch):
        pull, look = new_pull(repo, "raced"), forge.pull_request_from
        answers = [look, lambda _: None]
        monkeypatch.setattr(forge, "pull_request_from", lambda branch: answers.pop()(branch))
        assert forge.open_pull_request("raced", "main", TEXT) == pull

    def test_a_draft_becomes_ready_and_a_draft_again(self, repo, forge):
        pull = new_pull(repo, "drafted", replace(TEXT, is_draft=True))
        assert pull.is_draft and self.stored(repo, pull)["draft"]
        title = self.stored(repo, pull)["title"] + " at length" * 40
        assert not forge.update_pull_request(pull, PullRequestText(title, "New", False)).is_draft
        ready = self.stored(repo, pull)
        assert (ready["draft"], ready["body"]) == (False, "New")
        assert ready["title"].startswith("Fix add at length") and len(ready["title"]) <= 240
        assert forge.make_draft(forge.make_draft(pull)).is_draft
        draft = self.stored(repo, pull)
        assert (draft["draft"], draft["body"]) == (True, "New")
        assert draft["title"].removesuffix(ready["title"]) in ("", "WIP: ", "Draft: ")

    def test_a_forks_branch_of_the_same_name_is_not_ours(self, repo, forge):
        self.open_from_fork(repo, "same-name")
        assert forge.pull_request_from("same-name") is None

    def test_only_checks_whose_latest_run_failed_are_reported(self, repo, forge):
        pull = new_pull(repo, "checked")
        assert forge.failed_checks(pull) == []
        runs = {"lint": ["failure", "success"], "unit": ["success", "failure"], "docs": ["pending"]}
        for context, states in runs.items():
            for state in states:
                repo.set_status(pull.head, state, context, f"It is a {state}")
        repo.set_status(repo.head("main"), "failure", "base")
        assert forge.failed_checks(pull) == [FailedCheck("unit", "It is a failure")]

    def test_each_refusal_says_what_to_do(self, repo, forge):
        server, pull = repo.server, new_pull(repo, "refused")
        reading, wrong = self.reading_token(server), "0123456789abcdef" * 2
        archived = server.repository()
        old_issue = forge_of(archived).issue(archived.open_issue("Old"))
        archived.commit("late", {"a.txt": "a"})
        archived.archive()
        assert forge_of(archived).info().is_archived
        refusals = [
            (lambda: forge_of(repo, wrong).info(), "does not accept the token in FORGE_TOKEN"),
            (lambda: forge_of(repo, reading).add_comment(pull, "Hi"), "It needs the scope"),
            (lambda: forge_of(repo, suffix="-gone").info(), "There is no repository"),
            (lambda: forge.issue(9999), "There is no issue 9999"),
            (lambda: forge.issue(pull.number), "is a pull request|There is no issue"),
            (lambda: forge.open_pull_request("unpushed", "main", TEXT), "There is no branch unpushed"),
            (lambda: forge_of(archived).add_comment(old_issue, "Hi"), "Unarchive it"),
            (lambda: forge_of(archived).open_pull_request("late", "main", TEXT), "Unarchive it"),
        ]
        for call, advice in refusals:
            with pytest.raises(ForgeRefused, match=advice) as refusal:
                call()
            assert not any(token in str(refusal.value) for token in (reading, wrong, server.tokens["bot"]))
