"""Tells source code from other files by their suffixes."""

from pathlib import PurePosixPath

_SUFFIXES = {
    "Python": ".py",
    "JavaScript": ".js .mjs .cjs .jsx .ts .mts .cts .tsx",
    "Rust": ".rs",
    "other": ".c .h .cc .cpp .cxx .hpp .m .mm .cu .f90 .pyx .pxd .go .java .kt .scala .groovy .clj .cs .fs"
    " .swift .dart .zig .rb .php .pl .pm .lua .r .jl .hs .ml .ex .exs .erl .sh .bash .sql .vue .svelte",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def language_of(path: str) -> str | None:
    """Returns None for a file that is no source code. TypeScript counts as JavaScript."""
    return _LANGUAGES.get(PurePosixPath(path).suffix.lower())


def is_prose(path: str) -> bool:
    file = PurePosixPath(path.lower())
    is_notice = file.stem in ("readme", "changes", "changelog", "history", "news", "license", "authors")
    return file.suffix in (".md", ".rst", ".adoc") or (is_notice and not language_of(path))
