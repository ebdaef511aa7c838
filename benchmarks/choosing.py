"""Tries rules for choosing on the candidates that `rolecall eval` has stored. It needs no model.

.venv/bin/python benchmarks/choosing.py RESULTS MODE
"""

import sys
from pathlib import Path

from rolecall_manager.evals.intervals import wilson_interval
from rolecall_manager.evals.results import Results
from rolecall_workers.choosing.ranking import CRITERIA


def best_by(criteria):
    def choose(rivals, _):
        return min(rivals, key=lambda one: [score(one, rivals) for score in criteria])

    return choose


RULES = {
    "The first sound candidate": lambda rivals, _: rivals[0],
    "All criteria": best_by(list(CRITERIA.values())),
    **{
        f"Without: {name}": best_by([score for other, score in CRITERIA.items() if other != name])
        for name in list(CRITERIA)[3:]
    },
    "Any right candidate": lambda rivals, is_right: max(rivals, key=lambda one: is_right[one.task]),
}


def is_solved(trial, rule):
    rows = [row for choice in trial.work.choices for row in choice.candidates]
    rivals = [row for row in rows if row.task in trial.grade.candidates and not row.left_out]
    return trial.grade.candidates[rule(rivals, trial.grade.candidates).task] if rivals else trial.grade.solved


def main(folder, mode):
    results = Results(Path(folder))
    arm = next(arm for arm in results.config.arms if arm.mode == mode)
    trials = [trial for case in results.config.cases if (trial := results.trial(case, arm)).grade]
    for name, rule in RULES.items():
        solved = sum(is_solved(trial, rule) for trial in trials)
        low, high = wilson_interval(solved, len(trials))
        print(f"{solved:4} of {len(trials)} ({low:.0%} to {high:.0%})  {name}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
