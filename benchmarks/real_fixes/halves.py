"""Cuts a fix in half."""

from difflib import SequenceMatcher


def first_half(old, new):
    """Applies the first hunks of the change from `old` to `new`, which map paths to texts.

    It takes as many as fit in half of the changed lines, and at least one. A lone hunk is cut in the middle.
    """
    hunks = [
        (path, start, end, new[path].splitlines(keepends=True)[first:last])
        for path in new
        for kind, start, end, first, last in SequenceMatcher(
            None, old[path].splitlines(keepends=True), new[path].splitlines(keepends=True), autojunk=False
        ).get_opcodes()
        if kind != "equal"
    ]
    if len(hunks) == 1:
        path, start, end, added = hunks[0]
        kept = [(path, start, (start + end + 1) // 2, added[: len(added) // 2])]
    else:
        sizes = [end - start + len(added) for _, start, end, added in hunks]
        count = sum(sum(sizes[: number + 1]) <= sum(sizes) / 2 for number in range(len(sizes)))
        kept = hunks[: max(1, count)]
    lines = {path: old[path].splitlines(keepends=True) for path, *_ in kept}
    for path, start, end, added in reversed(kept):
        lines[path][start:end] = added
    return {path: "".join(each) for path, each in lines.items()}
