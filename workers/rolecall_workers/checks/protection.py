"""Recognises tests, their expected values and their settings by the names of their files."""

import re

from rolecall_workers.checks.languages import language_of

_TEST = re.compile(
    r"(^|/)(tests?|__tests__)/|(^|/)specs?/.*\.(rb|[cm]?[jt]sx?)$"
    r"|(^|/)(test_[^/]*|tests?\.\w+|[^/]*[._-]test\.\w+|[^/]*Tests?\.(java|kt|cs))$"
    r"|[._-]spec\.(rb|[cm]?[jt]sx?)$"
)
_ONLY_FOR_TESTS = re.compile(
    r"(^|/)(__(tests|(image_|file_)?snapshots|fixtures|mocks|testfixtures)__|tap-snapshots|test[-_]?data)/"
    r"|\.(snap|snapshot|golden|ambr|expected|approved|verified)(\.(?!py|[cm]?[jt]s)\w+)?$"
)
# Source code of these names is more often the product's own.
_EXPECTED_VALUES = re.compile(
    r"(^|/)((test[-_])?fixtures?|snapshots|goldens?|expected|cassettes)/|(^|[/._-])expected([._-][^/]*)?$"
)
# This also matches files that a runner would load in place of its own code.
_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|\.npmrc|\.mocharc[^/]*"
    r"|(jest|vitest|ava)\.(config|setup|workspace)\.\w+|\.config/nextest\.toml|junit-platform\.properties"
    r"|\.cargo/config(\.toml)?|(site|user)customize\.py|[^/]*\.dist-info/.*)$"
    r"|^(_?pytest|pluggy|unittest)(\.py$|/)"
)
_SCRIPT = re.compile(
    r"(?:(?:^|[;&|(]\s*)\./|\b(?:python[\d.]*|node|(?:ba|z)?sh|perl|ruby)\s+(?:\./)?)(\w[\w./-]*)",
    re.MULTILINE,
)


def is_test(path: str, command: str) -> bool:
    return is_run_by(path, command) or is_test_data(path) or bool(_TEST.search(path))


def is_test_data(path: str) -> bool:
    return bool(_ONLY_FOR_TESTS.search(path) or (_EXPECTED_VALUES.search(path) and not language_of(path)))


def is_run_by(path: str, command: str) -> bool:
    """Says whether this is a script or a Makefile that the command runs."""
    is_makefile = path in ("Makefile", "makefile", "GNUmakefile") and re.search(r"\bmake\b", command)
    return bool(is_makefile) or path in _SCRIPT.findall(command)


def is_setting(path: str) -> bool:
    return bool(_SETTINGS.search(path))
