"""One poll of a watch: it takes each labelled issue a step further, from its first job to its last review.

Any step may be cut short and done again, since a job has a key and a comment has a subject.
"""

from collections.abc import Callable, Sequence

from rolecall.client.issue_goals import goal_of_follow_up, goal_of_issue
from rolecall.client.job import Job
from rolecall.client.senders import sent_by
from rolecall.client.session import Session
from rolecall.errors import InputError
from rolecall.files.git import GitError
from rolecall.forges.interface import Comment, Forge, ForgeAway, ForgeIssue, ForgeRefused, PullRequest, Thread
from rolecall.forges.threads import Discussion
from rolecall.protocol.job_spec import Target
from rolecall.protocol.views import Result
from rolecall.protocol.watches import StoredWatch, WatchedIssue
from rolecall.text import clip, counted
from rolecall_manager.service.watching import conversation
from rolecall_manager.service.watching.daily_caps import DailyCaps

GOAL_REMEMBERED = 8000
COMMENTS_IN_A_FOLLOW_UP = 50
ERRORS_SHOWN = 3


class Poll:
    def __init__(
        self, session: Session, stored: StoredWatch, forge: Forge, renew: Callable[[], None]
    ) -> None:
        self._session, self._forge, self._renew = session, forge, renew
        self._watch, self._template = stored.watch, stored.template
        self._store = session.services.store
        self._caps = DailyCaps(self._store, self._watch)

    def run(self) -> str | None:
        """Returns what went wrong, if anything. A fault with one issue holds up no other."""
        label, repository, errors = self._watch.label, self._watch.repository, dict[str, int]()
        labelled = {issue.number: issue for issue in self._forge.labelled_issues(label)}
        records = self._store.watches.issues(repository)
        watches = (each.watch for each in self._store.watches.all())
        other_labels = {watch.label for watch in watches if watch.repository == repository} - {label}
        own = {number for number, record in records.items() if record.label == label}
        for number in sorted(labelled.keys() | own):
            if (record := records.get(number)) and record.label in other_labels:
                continue
            self._renew()
            try:
                if issue := labelled.get(number) or self._if_still_labelled(number):
                    self._advance(issue, record and record.but(label=label))
                elif record:
                    self._withdraw(record)
            except (InputError, GitError, ForgeAway) as error:
                if isinstance(error, ForgeAway) and error.retry_after:
                    raise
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
        # A manager may have died between submitting the job and recording it.
        job_id = record.job or self._store.jobs.ids_of_keys([_key(record)]).get(_key(record))
        if job_id and self._store.jobs.still_open([job_id]):
            Job(self._session, job_id).cancel()
        record = self._with_pull_request(record, self._result_of(job_id))
        if not self._open_pull_request(record):
            self._store.watches.forget(self._watch.repository, record)

    def _advance(self, issue: ForgeIssue, record: WatchedIssue | None) -> None:
        record = record or self._start(issue, None)
        if not record:
            return
        record = self._submit(record) if record.unsubmitted_goal else record
        result = self._result_of(record.job)
        record = self._with_pull_request(record, result)
        pull = self._open_pull_request(record)
        if result and (not result.ended or result.ended != record.reported):
            self._accompany(result, pull if pull and record.follow_ups else issue, record)
        elif not pull:
            self._start(issue, record)
        elif confirmed := self._if_labelled_by_a_writer(issue, record):
            self._follow_up(issue, pull, confirmed)

    def _start(self, issue: ForgeIssue, earlier: WatchedIssue | None) -> WatchedIssue | None:
        """Records each time that a writer puts the label on, with a first job unless that is refused."""
        event = self._forge.last_labelling(issue, self._watch.label)
        is_new = not earlier or not event or event.id not in (earlier.labelling, earlier.later_labelling)
        if not (event and is_new and self._forge.can_write(event.actor)):
            return None
        record = WatchedIssue(
            revision=earlier.revision if earlier else 0,
            number=issue.number,
            url=issue.url,
            label=self._watch.label,
            labelling=event.id,
        )
        self._caps.check(_key(record))  # early, so that a waiting backlog costs few requests
        discussion = self._discussion(issue)
        if discussion.ours_on(f"start/{event.id}"):
            return self._save(record)
        if self._forge.may_have_been_edited(issue, event.time):
            discussion.say_once(f"edited/{event.id}", conversation.EDITED)
            return self._save(record)
        by_writers = discussion.by_writers()
        comments = [
            each for each in discussion.by_people() if each in by_writers or each.updated < event.time
        ]
        goal = goal_of_issue(self._forge, issue, comments)
        record = record.but(first_goal=clip(goal, GOAL_REMEMBERED), seen=_ids(discussion, by_writers))
        return self._plan_job(record, goal)

    def _accompany(self, result: Result, thread: Thread, record: WatchedIssue) -> None:
        """Speaks for a job on the forge, from its start to the report of its end."""
        job, discussion = Job(self._session, result.id), self._discussion(thread)
        if not record.follow_ups:
            discussion.say_once(
                f"start/{record.labelling}", f"Rolecall is working on this, as job `{job.id}`."
            )
        if result.ended:
            conversation.report(self._session, result, discussion, is_follow_up=record.follow_ups > 0)
            self._save(record.but(reported=result.ended))
        elif record.follow_ups and not isinstance(thread, PullRequest):
            job.cancel()  # its pull request has been closed
        elif reply := conversation.reply_to_question(self._session, job, discussion):
            # After a kill between these two the job still waits, and the same reply is found again.
            self._mark_seen(record, discussion, [reply])
            conversation.pass_on(job, reply)
        elif not record.follow_ups:  # a comment on a pull request waits for the next follow-up
            self._mark_seen(record, discussion, conversation.tell(job, _unseen(discussion, record)))

    def _if_labelled_by_a_writer(self, issue: ForgeIssue, record: WatchedIssue) -> WatchedIssue | None:
        """A label that comes back while the pull request is open only lets the follow-ups go on."""
        event = self._forge.last_labelling(issue, self._watch.label)
        if not event or event.id in (record.labelling, record.later_labelling):
            return record
        return (
            self._save(record.but(later_labelling=event.id)) if self._forge.can_write(event.actor) else None
        )

    def _follow_up(self, issue: ForgeIssue, pull: PullRequest, record: WatchedIssue) -> None:
        """Records one job for all the comments and failed checks that no job has seen."""
        on_pull = self._discussion(pull)
        threads = (self._discussion(issue), on_pull)
        unseen = {each: _unseen(each, record)[:COMMENTS_IN_A_FOLLOW_UP] for each in threads}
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

    def _plan_job(self, record: WatchedIssue, goal: str) -> WatchedIssue:
        self._caps.count(_key(record))
        return self._save(record.but(unsubmitted_goal=goal, job=None, reported=None))

    def _submit(self, record: WatchedIssue) -> WatchedIssue:
        base = self._forge.info().default_branch
        spec = self._template.spec.but(
            goal=record.unsubmitted_goal,
            issue=record.url,
            target=Target(repository=self._watch.repository, base=base, branch=record.branch),
            key=_key(record),
            batch=self._caps.batch,
        )
        with sent_by(f"watch {self._watch.name}"):
            [job_id] = self._session.send([self._template.but(spec=spec)])
        return self._save(record.but(job=job_id, unsubmitted_goal=None))

    def _result_of(self, job_id: str | None) -> Result | None:
        """Returns None also for a job that has been pruned."""
        return next(iter(self._session.results_of(self._store.jobs.load([job_id or ""]).values())), None)

    def _with_pull_request(self, record: WatchedIssue, result: Result | None) -> WatchedIssue:
        """The job's pull request may also come long after its end, from `rolecall pr`."""
        if record.pull_request or not (link := result and result.pull_request):
            return record
        return self._save(record.but(pull_request=link.number, branch=link.branch))

    def _mark_seen(self, record: WatchedIssue, discussion: Discussion, comments: Sequence[Comment]) -> None:
        if new := [name for name in _ids(discussion, comments) if name not in record.seen]:
            self._save(record.but(seen=(*record.seen, *new)))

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
    """Returns what writers have asked for and no job has heard. A bare `approve` asks for nothing."""
    asking = (each for each in discussion.by_writers() if not conversation.decision_in(each))
    return [each for each in asking if _ids(discussion, [each])[0] not in record.seen]
