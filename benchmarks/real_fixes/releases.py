"""Downloads a published release with its usual package tool, and unpacks it."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

DEBIAN_SUITES = ("bookworm", "trixie")
DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


def release(source, package, version, cache):
    """Returns the folder that holds the release's files."""
    folder = cache / f"{package.replace('/', '-')}-{version}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            download = {"pypi": _from_pypi, "npm": _from_npm, "debian": _from_debian}[source]
            shutil.move(download(package, version, Path(scratch)), folder)
    return folder


def _from_pypi(package, version, scratch):

    _run(["pip", "download", "--no-deps", "--no-binary", package, f"{package}=={version}"], scratch)
    return _unpacked(scratch)


def _from_npm(package, version, scratch):
    _run(["npm", "pack", f"{package}@{version}"], scratch)
    return _unpacked(scratch)


def _from_debian(package, version, scratch):
    """Debian's packages of Go and Rust libraries hold their source and their tests."""
    _run(["apt-get", *_apt_options(scratch.parent / "apt"), "download", f"{package}={version}"], scratch)
    _run(["dpkg-deb", "--extract", next(scratch.glob("*.deb")), "files"], scratch)
    shared = scratch / "files/usr/share"
    return next(iter([*shared.glob("cargo/registry/*"), *shared.glob("gocode/src/*/*/*")]))


def _apt_options(state):
    """Gives apt lists of its own, for both suites on this machine's mirror. The system's are not touched."""
    places = {
        "Etc::sourcelist": "sources.list",
        "Etc::sourceparts": "none",
        "State::lists": "lists",
        "Cache": "",
    }
    options = [f"-oDir::{name}={state / place}" for name, place in places.items()]
    if not (state / "complete").exists():
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        mirrors = _run(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"], state).split()
        if not mirrors:
            sys.exit("apt knows no Debian mirror. Run this on Debian, after `apt-get update`.")
        lines = (f"deb [signed-by={DEBIAN_KEYS}] {mirrors[0]} {suite} main\n" for suite in DEBIAN_SUITES)
        (state / "sources.list").write_text("".join(lines))
        _run(["apt-get", *options, "update"], state)
        (state / "complete").touch()
    return options


def _unpacked(scratch):
    with tarfile.open(next(scratch.glob("*gz"))) as archive:
        archive.extractall(scratch / "files", filter="data")
    return next((scratch / "files").iterdir())


def _run(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"`{' '.join(map(str, command))}` failed:\n{done.stderr}")
    return done.stdout
