"""One poll of a watch: it takes each labelled issue a step further, from its first job to its last review.

Any step may be cut short and done again, since a job has a key and a comment has a subject.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from rolecall.client.issue_goals import goal_of_follow_up, goal_of_issue
from rolecall.client.job import Job
from rolecall.client.session import Session
from rolecall.errors import InputError
from rolecall.forges.interface import Comment, Forge, ForgeIssue, ForgeRefused, PullRequest, Thread
from rolecall.forges.threads import Discussion
from rolecall.protocol.job_spec import Target
from rolecall.protocol.watches import StoredWatch, WatchedIssue
from rolecall.text import clip, counted
from rolecall_manager.service.watching import conversation

GOAL_REMEMBERED = 8000
ERRORS_SHOWN = 3


class Poll:
    def __init__(
        self, session: Session, stored: StoredWatch, forge: Forge, renew: Callable[[], None]
    ) -> None:
        self._session, self._forge, self._renew = session, forge, renew
        self._watch, self._template = stored.watch, stored.template
        self._store = session.services.store
        self._today = f"{datetime.fromtimestamp(self._store.connection.now(), UTC):%Y-%m-%d}"

    def run(self) -> str | None:
        """Returns what went wrong, if anything. A fault with one issue holds up no other."""
        label, errors = self._watch.label, dict[str, int]()
        labelled = {issue.number: issue for issue in self._forge.labelled_issues(label)}
        records = self._store.watches.issues(self._watch.repository)
        for number in sorted(labelled.keys() | records.keys()):
            if (record := records.get(number)) and record.label != label:
                continue  # another watch has it
            self._renew()
            try:
                if issue := labelled.get(number) or self._if_still_labelled(number):
                    self._advance(issue, record)
                elif record:
                    self._withdraw(record)
            except InputError as error:
                errors.setdefault(str(error), number)
        return " ".join(f"Issue {errors[text]}: {text}" for text in list(errors)[:ERRORS_SHOWN]) or None

    def _if_still_labelled(self, number: int) -> ForgeIssue | None:
        """A list that changes between two of its pages can leave an issue out."""
        try:
            issue = self._forge.issue(number)
        except ForgeRefused:  # it was deleted
            return None
        has_label = self._watch.label.casefold() in map(str.casefold, issue.labels)
        return issue if issue.is_open and has_label else None

    def _withdraw(self, record: WatchedIssue) -> None:
        """Cancels the work. An open pull request is remembered, in case the label comes back."""
        if record.job and self._store.jobs.still_open([record.job]):
            Job(self._session, record.job).cancel()
        if not self._open_pull_request(record):
            self._store.watches.forget(self._watch.repository, record)

    def _advance(self, issue: ForgeIssue, record: WatchedIssue | None) -> None:
        record = record or self._start(issue, None)
        if not record:
            return
        record = self._submit(record) if record.unsubmitted_goal else record
        pull = self._open_pull_request(record)
        discussion = self._discussion(pull if pull and record.follow_ups else issue)
        # A job that has been pruned has nothing more to say.
        for result in self._session.results_of(self._store.jobs.load([record.job or ""]).values()):
            job = Job(self._session, result.id)
            if not record.follow_ups:
                discussion.say_once(
                    f"start/{record.labelling}", f"Rolecall is working on this, as job `{job.id}`."
                )
            if not result.ended:
                if record.pull_request and not pull:
                    job.cancel()
                else:
                    self._relay(job, discussion, record)
                return
            if result.ended != record.reported:
                conversation.report(self._session, result, discussion, is_follow_up=record.follow_ups > 0)
                link = result.pull_request
                found = {"pull_request": link.number, "branch": link.branch} if link else {}
                self._save(record.but(reported=result.ended, **found))
                return
        if pull:
            self._follow_up(issue, pull, record)
        else:
            self._start(issue, record)

    def _start(self, issue: ForgeIssue, earlier: WatchedIssue | None) -> WatchedIssue | None:
        """Records a first job, once for each time that somebody with write access puts the label on."""
        event = self._forge.last_labelling(issue, self._watch.label)
        if not event or (earlier and earlier.labelling == event.id) or not self._forge.can_write(event.actor):
            return None
        discussion = self._discussion(issue)
        if discussion.ours_on(f"start/{event.id}"):
            return None
        if self._forge.may_have_been_edited(issue, event.time):
            discussion.say_once(f"edited/{event.id}", conversation.EDITED)
            return None
        by_writers = discussion.by_writers()
        comments = [
            each for each in discussion.by_people() if each in by_writers or each.updated < event.time
        ]
        goal = goal_of_issue(self._forge, issue, comments)
        record = WatchedIssue(
            revision=earlier.revision if earlier else 0,
            number=issue.number,
            url=issue.url,
            label=self._watch.label,
            labelling=event.id,
            first_goal=clip(goal, GOAL_REMEMBERED),
            seen=_ids(discussion, by_writers),
        )
        return self._plan_job(record, goal)

    def _follow_up(self, issue: ForgeIssue, pull: PullRequest, record: WatchedIssue) -> None:
        """Records one job for all the comments and failed checks that no job has seen."""
        on_pull = self._discussion(pull)
        unseen = {each: _unseen(each, record) for each in (self._discussion(issue), on_pull)}
        comments = [comment for found in unseen.values() for comment in found]
        checks = [] if pull.head in record.seen else self._forge.failed_checks(pull)
        if not (comments or checks):
            return
        if record.follow_ups >= self._watch.follow_ups:
            limit = counted(self._watch.follow_ups, "follow-up")
            on_pull.say_once(
                "limit", f"Rolecall has reached its limit of {limit} here, and makes no more changes."
            )
            return
        seen = [
            *record.seen,
            *(name for each in unseen for name in _ids(each, unseen[each])),
            *[pull.head] * bool(checks),
        ]
        record = record.but(follow_ups=record.follow_ups + 1, seen=tuple(seen))
        self._submit(self._plan_job(record, goal_of_follow_up(record.first_goal, comments, checks)))

    def _relay(self, job: Job, discussion: Discussion, record: WatchedIssue) -> None:
        """A comment on a pull request that answers no question waits for the next follow-up."""
        unseen = _unseen(discussion, record)
        if answer := conversation.ask_and_answer(self._session, job, discussion, unseen):
            self._save(record.but(seen=(*record.seen, *_ids(discussion, [answer]))))
        elif not record.follow_ups and (told := conversation.tell(job, unseen)):
            self._save(record.but(seen=(*record.seen, *_ids(discussion, told))))

    def _plan_job(self, record: WatchedIssue, goal: str) -> WatchedIssue:
        watch = self._watch
        if not self._store.watches.count_job(watch.name, self._today, _key(record), watch.daily_jobs):
            raise InputError(
                f"It waits for tomorrow, as the cap of {counted(watch.daily_jobs, 'job')} a day is reached."
            )
        return self._save(record.but(unsubmitted_goal=goal, job=None, reported=None))

    def _submit(self, record: WatchedIssue) -> WatchedIssue:
        base = self._forge.info().default_branch
        spec = self._template.spec.but(
            goal=record.unsubmitted_goal,
            issue=record.url,
            target=Target(repository=self._watch.repository, base=base, branch=record.branch),
            key=_key(record),
            batch=f"{self._watch.name}-{self._today}",
        )
        [job_id] = self._session.send([self._template.but(spec=spec)])
        return self._save(record.but(job=job_id, unsubmitted_goal=None))

    def _open_pull_request(self, record: WatchedIssue) -> PullRequest | None:
        pull = self._forge.pull_request(record.pull_request) if record.pull_request else None
        return pull if pull and pull.state == "open" else None

    def _discussion(self, thread: Thread) -> Discussion:
        return Discussion(self._forge, thread, before_writing=self._renew)

    def _save(self, record: WatchedIssue) -> WatchedIssue:
        return self._store.watches.save(self._watch.repository, record)


def _key(record: WatchedIssue) -> str:
    return f"{record.url}/{record.labelling}/{record.follow_ups}"


def _ids(discussion: Discussion, comments: Sequence[Comment]) -> tuple[str, ...]:
    return tuple(f"{discussion.place}/{comment.id}" for comment in comments)


def _unseen(discussion: Discussion, record: WatchedIssue) -> list[Comment]:
    return [each for each in discussion.by_writers() if _ids(discussion, [each])[0] not in record.seen]
