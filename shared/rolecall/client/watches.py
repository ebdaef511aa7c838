"""Adds, lists and removes watches on labelled issues. The managers poll them."""

import re
from typing import Unpack

from rolecall.client.options import JobOptions
from rolecall.client.session import Session
from rolecall.client.submissions import budget_with, check_prices
from rolecall.client.targets import target_of
from rolecall.errors import InputError
from rolecall.files.snapshots import is_url, origin_of
from rolecall.forges import open_forge
from rolecall.protocol.watches import StoredWatch, Watch

MAX_WATCHES = 200
DAILY_JOBS, MAX_DAILY_JOBS = 20, 10_000
FOLLOW_UPS, MAX_FOLLOW_UPS = 5, 100

_SET_BY_THE_WATCH = ("repo", "issue", "key", "after")


class Watches:
    """A watch makes a job and a pull request of each issue that has its label, and answers the reviews."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def add(
        self,
        repository: str,
        label: str,
        *,
        daily_jobs: int = DAILY_JOBS,
        daily_cost: float | None = None,
        follow_ups: int = FOLLOW_UPS,
        **options: Unpack[JobOptions],
    ) -> Watch:
        """Starts watching. Each job gets the `options`."""
        settings = self._session.settings
        if not is_url(repository):
            raise InputError(
                f"{repository} is not a repository's URL, such as https://github.com/OWNER/NAME."
            )
        if not label.strip() or len(label) > 255:
            raise InputError("Name a label of 1 to 255 characters.")
        if not (1 <= daily_jobs <= MAX_DAILY_JOBS and 0 <= follow_ups <= MAX_FOLLOW_UPS):
            raise InputError(
                f"A watch takes 1 to {MAX_DAILY_JOBS:,} jobs a day, and up to {MAX_FOLLOW_UPS} follow-ups."
            )
        if given := [name for name in _SET_BY_THE_WATCH if options.get(name)]:
            raise InputError(f"A watch takes no --{given[0]}, since each issue decides that.")
        target = target_of(repository, settings)
        template = self._session.prepare(label, options | {"repo": f"{target.repository}.git", "pr": True})
        if daily_cost is not None:
            check_prices(template, settings)
        budget = budget_with(template.spec.budget, batch_max_cost=daily_cost)
        spec = template.spec.but(budget=budget, docs=tuple(map(origin_of, template.spec.docs)))
        watch = Watch(
            name=re.sub(
                r"[^\w.]+", "-", "-".join([*target.repository.split("/")[3:], label.strip()])
            ).lower(),
            repository=target.repository,
            label=label.strip(),
            daily_jobs=daily_jobs,
            daily_cost=daily_cost,
            follow_ups=follow_ups,
        )
        if len(self.all()) >= MAX_WATCHES:
            raise InputError(f"There are {MAX_WATCHES} watches, which is the limit.")
        if not self._session.services.store.watches.add(
            StoredWatch(watch=watch, template=template.but(spec=spec))
        ):
            raise InputError(f"The watch {watch.name} is there already. To change it, remove it first.")
        return watch

    def all(self) -> list[Watch]:
        return [stored.watch for stored in self._session.services.store.watches.all()]

    def remove(self, name: str) -> None:
        """Removes a watch by its name, or by its repository's URL. Its jobs and pull requests go on."""
        url = open_forge(name, self._session.settings).url if is_url(name) else None
        found = [watch.name for watch in self.all() if name == watch.name or url == watch.repository]
        if len(found) != 1:
            raise InputError(
                f"{name} has the watches {', '.join(found)}. Name one."
                if found
                else f"There is no watch {name!r}. `rolecall watch list` shows them."
            )
        self._session.services.store.watches.remove(found[0])
