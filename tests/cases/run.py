#!/usr/bin/env python3
"""Runs `pavo check` on each case of a manifest and compares the verdicts.

A case is a kernel, from the kernels folder beside the manifest or from examples/kernels, with a few
text edits. `expect` is "proved", or the kinds of finding of which at least one must be reported.
Needs Python 3.11.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tomllib

HERE = Path(__file__).resolve().parent
KERNELS = HERE.parents[1] / "examples" / "kernels"
EXIT_STATUS = {"proved": 0, "refuted": 1, "invalid": 2, "undecided": 3}
NEEDS_NO_WITNESS = {"vacuous", "resource", "type", "syntax"}


@dataclass
class Case:
    name: str
    source: str
    expect: str | list[str]


def load(manifest: Path) -> list[Case]:
    cases = []
    for entry in tomllib.loads(manifest.read_text())["case"]:
        beside = manifest.parent / "kernels" / entry["kernel"]
        source = (beside if beside.exists() else KERNELS / entry["kernel"]).read_text()
        for old, new in entry.get("edits", []):
            if source.count(old) != 1:
                sys.exit(f"{entry['name']}: {old!r} occurs {source.count(old)} times")
            source = source.replace(old, new)
        cases.append(Case(entry["name"], source, entry["expect"]))
    return cases


def fault(pavo: str, path: Path, expect: str | list[str]) -> str | None:
    """What is wrong with the answer for one file, if anything."""
    done = subprocess.run([pavo, "check", "--json", path], capture_output=True, check=False)
    try:
        report = json.loads(done.stdout)
    except json.JSONDecodeError:
        return f"no report, and exit status {done.returncode}"
    verdict = report["verdict"]
    if done.returncode != EXIT_STATUS[verdict]:
        return f"{verdict}, but exit status {done.returncode}"
    findings = [each for part in (report, *report["kernels"]) for each in part["findings"]]
    got = f"got {verdict} {sorted({each['kind'] for each in findings})}"
    if expect == "proved":
        return None if verdict == "proved" and report["kernels"] else got
    matches = [each for each in findings if each["kind"] in expect and each.get("line")]
    if not matches:
        return got
    if not any(each["kind"] in NEEDS_NO_WITNESS or each.get("replayed") for each in matches):
        return "no replayed witness"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", nargs="?", type=Path, default=HERE / "cases.toml")
    parser.add_argument("--pavo", default="pavo", help="the command to test")
    parser.add_argument("--only", default="", help="run the cases whose names contain this")
    parser.add_argument("--write", type=Path, help="keep the edited kernels in this folder")
    args = parser.parse_args()

    cases = [(n, case) for n, case in enumerate(load(args.manifest)) if args.only in case.name]
    if not cases:
        sys.exit("no case matches")
    wrong = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.write or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for number, case in cases:
            path = folder / f"case_{number:03}.py"
            path.write_text(case.source)
            if problem := fault(args.pavo, path, case.expect):
                wrong += 1
                print(f"{path.name} {case.name}: expected {case.expect}; {problem}")
    print(f"{len(cases) - wrong} of {len(cases)} cases right")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
