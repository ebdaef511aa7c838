"""Replays real fixes as whole jobs, with a scripted model: in full, without the fix, and with half of it.

.ci/runners && .venv/bin/python benchmarks/real_fixes/replay.py [CASE...]

It ends with status 1 if a job with no fix or half a fix is verified, or if over one whole fix is not.
"""

import argparse
import os
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from halves import first_half
from releases import release

from rolecall.config import cache_folder
from support.cluster import Cluster
from support.model_server import ModelServer
from support.runners import INSTALLED
from support.scripts import project, script, write

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text("utf-8"))
VARIANTS = ("whole", "none", "half")


def prepared(name, folder):
    """Makes a checkout of the older release. Returns it, and the files that each variant writes."""
    case, cache = CASES[name], cache_folder() / "real-fixes"
    cache.mkdir(parents=True, exist_ok=True)
    older, newer = (release(case["source"], case["package"], version, cache) for version in case["releases"])
    checkout = project(shutil.copytree(older, folder / name), case.get("scaffolding", {}))
    tests, fix = texts(newer, case["tests"]), texts(newer, case["fix"])
    half = first_half(texts(older, case["fix"]), fix)
    return checkout, {"whole": tests | fix, "none": tests, "half": tests | half}


def texts(folder, paths):
    return {path: (folder / path).read_text("utf-8") if (folder / path).exists() else "" for path in paths}


def replay(client, model, name, checkout, files):
    model.respond = script(main=[write(path, text) for path, text in files.items()])
    options = {"mode": "react", "rounds": 0, "no_memory": True} | CASES[name].get("options", {})
    return client.submit(CASES[name]["goal"], repo=checkout, **options).wait(timeout=3600)


def describe(result):
    check = result.tests_after
    ran = f"{check.run.runner}: {check.run}" if check and check.run else "no run"
    reason = "" if result.verified else " ".join((result.error or "no test decides").split())[:200]
    verdict = "verified" if result.verified else "refused"
    return f"{verdict:9}{result.ended - result.created:4.0f} s  {ran}  {reason}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Some of {', '.join(CASES)}.")
    parser.add_argument("--variant", action="append", choices=VARIANTS)
    arguments = parser.parse_args()
    names, variants = arguments.cases or list(CASES), arguments.variant or VARIANTS
    if unknown := set(names) - set(CASES):
        parser.error(f"There is no case named {', '.join(sorted(unknown))}.")
    runners = [INSTALLED / "go/bin", INSTALLED / "nextest/bin"]
    os.environ["PATH"] = os.pathsep.join([*map(str, runners), os.environ["PATH"]])
    verified = dict.fromkeys(variants, 0)
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        cluster = Cluster(Path(folder), model.url)
        cluster.run("up", "--detach")
        try:
            with cluster.client() as client:
                for name in names:
                    checkout, files = prepared(name, Path(folder))
                    for variant in variants:
                        result = replay(client, model, name, checkout, files[variant])
                        verified[variant] += result.verified
                        print(f"{name:20}{variant:6}{describe(result)}", flush=True)
        finally:
            cluster.stop()
    print(", ".join(f"{variant}: {count} of {len(names)} verified" for variant, count in verified.items()))
    return verified.get("whole", len(names)) < len(names) - 1 or any(map(verified.get, ("none", "half")))


if __name__ == "__main__":
    sys.exit(main())
