"""Installs a program from conda-forge without conda. The arguments are the package and the folder."""

import asyncio
import shutil
import sys
from pathlib import Path

import rattler


async def _fetch(package: str, prefix: Path) -> None:
    cache = prefix.with_name("conda")
    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=cache, show_progress=False)
    (prefix / "complete").touch()
    shutil.rmtree(cache, ignore_errors=True)


if __name__ == "__main__":
    asyncio.run(_fetch(sys.argv[1], Path(sys.argv[2]).absolute()))
