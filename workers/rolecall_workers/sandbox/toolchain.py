"""Finds the files that programs need in order to run, and leaves out the files around them."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from rolecall_workers.sandbox.environment import TLS_ROOTS, search_path, toolchain_homes

# /usr, /opt and /etc are not listed whole, since people keep projects and secrets there.
_SYSTEM = """
    bin sbin lib lib32 lib64 libx32 nix/store
    usr/bin usr/sbin usr/lib* usr/include usr/share usr/*-linux-*
    usr/local/bin usr/local/sbin usr/local/lib* usr/local/include usr/local/share
    sys/devices/system/cpu sys/fs/cgroup
    etc/alternatives etc/ld.so.cache etc/ld-musl-* etc/passwd etc/group etc/nsswitch.conf etc/hosts
    etc/localtime etc/timezone etc/os-release etc/debian_version etc/mime.types etc/protocols etc/services
    etc/terminfo etc/fonts etc/gitconfig etc/python3* etc/perl etc/php etc/java* etc/maven etc/R
    etc/ssl/certs etc/ssl/cert.pem etc/ssl/openssl.cnf etc/crypto-policies etc/pki/tls/openssl.cnf
"""
_MACOS = """
    System/Library System/Cryptexes System/Volumes/Preboot/Cryptexes Library/Apple Library/Developer
    Library/Frameworks Library/Java Library/Preferences/com.apple.dt.Xcode.plist Applications/Xcode*.app
    var/select var/db/timezone var/db/dyld var/db/xcode_select_link
"""
_NETWORK = """
    etc/resolv.conf etc/host.conf etc/gai.conf etc/ca-certificates etc/pki/ca-trust etc/pki/java
    etc/pki/tls/certs etc/pki/tls/cert.pem etc/pip.conf etc/npmrc
"""
# Each key is a file that marks an installation. Its value lists the parts that programs need.
_INSTALLATIONS = {
    "pyvenv.cfg": "pyvenv.cfg bin lib/python* lib/pypy* lib64 include/site share/jupyter",
    "lib/python*/os.py": "bin lib include/python*",
    "lib/python*/site-packages": "lib/python*",
    "conda-meta": "bin conda-meta lib libexec include share ssl etc/conda *-conda-*",
    "include/node": "bin include/node lib/node_modules",
    "lib/node_modules": "bin lib/node_modules",
    "tools/image": "bin tools layout.*",  # Volta
    "pkg/tool": "bin pkg src lib api misc go.env VERSION",  # Go
    "update-hashes": "toolchains settings.toml update-hashes downloads tmp",  # rustup
    "lib/rustlib": "bin lib libexec",
    "lib/jrt-fs.jar": "bin lib conf include jmods release",
    "boot/plexus-classworlds*": "bin boot lib conf/logging",  # Maven
    "lib/gradle-*.jar": "bin lib",
    "lib/ruby": "bin lib/ruby lib/libruby* include/ruby*",
    "lib/gcc": "bin lib lib64 libexec include",
    "lib/clang": "bin lib libexec include",
    "host/fxr": "dotnet host sdk sdk-manifests shared packs",
    "Cellar": "bin Cellar opt lib include share Frameworks etc/openssl* etc/ca-certificates",
    "shims": "bin shims libexec versions version installs plugins *env.d",  # pyenv, rbenv, asdf...
}
_PROGRAM_FOLDERS = {"bin", "sbin", "shims", "condabin", ".bin"}
_MAX_LOOSE_PROGRAMS = 64


def toolchain(worker: Mapping[str, str], home: Path) -> list[Path]:
    """Returns the paths of the system's programs and libraries, those on the PATH, and this Python."""
    found = _matching(Path("/"), _SYSTEM + (_MACOS if sys.platform == "darwin" else ""))
    system = tuple(f"{path}/" for path in found)
    prefixes = {Path(sys.prefix), Path(sys.base_prefix), *toolchain_homes(worker, home).values()}
    for folder in search_path(worker):
        programs = _matching(folder, "*")
        if folder.name in _PROGRAM_FOLDERS:
            found.append(folder)
            prefixes |= {folder.parent, _real(folder).parent}
        else:
            programs = _loose_programs(programs)
            found += programs
        for link in filter(os.path.islink, programs):
            target = _real(link)
            if not str(target).startswith(system) and _is_program(target):
                found.append(link)
                prefixes |= {target.parent.parent}
    for prefix in sorted(prefixes):
        found += _installation(prefix)
    return found


def network_files(worker: Mapping[str, str]) -> list[Path]:
    """Returns the files needed to look up a name, trust a server and find this machine's package mirror."""
    named = [Path(entry) for name in TLS_ROOTS for entry in worker.get(name, "").split(os.pathsep)]
    return _matching(Path("/"), _NETWORK) + [path for path in named if path.is_absolute()]


def _installation(prefix: Path) -> Iterator[Path]:
    for marker, parts in _INSTALLATIONS.items():
        if _matching(prefix, marker):
            yield from _matching(prefix, parts)
    if (base := _base_python(prefix)) and not _base_python(base):
        yield from _installation(base)


def _base_python(environment: Path) -> Path | None:
    try:
        lines = (environment / "pyvenv.cfg").read_text(errors="replace").splitlines()
    except OSError:
        return None
    values = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    folder = Path(values.get("home", ""))
    return folder.parent if folder.is_absolute() else None


def _loose_programs(entries: list[Path]) -> list[Path]:
    """Returns the programs in a folder such as ~/Downloads, or none if too many files have a run bit."""
    programs = [path for path in entries if not path.name.startswith(".") and _is_program(path)]
    return programs if len(programs) <= _MAX_LOOSE_PROGRAMS else []


def _is_program(path: Path) -> bool:
    return os.access(path, os.X_OK) and path.is_file()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _matching(folder: Path, patterns: str) -> list[Path]:
    try:
        return [path for pattern in patterns.split() for path in sorted(folder.glob(pattern))]
    except OSError:
        return []
