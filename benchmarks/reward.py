"""The taint analysis against Bandit, on the vulnerable and patched programs of yaof20/ReaL.

python benchmarks/reward.py REAL/data/seccodeplt/test.parquet [--bandit PATH]
"""

import argparse
import importlib
import json
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from pavo.train import _analysis

# Weaknesses that are one another's special cases.
FAMILIES = ({77, 78}, {94, 95}, {74, 79}, {862, 863})


@dataclass
class Program:
    source: str
    cwe: int
    is_vulnerable: bool


def programs_in(path: Path) -> list[Program]:
    """Each is the task's setup, and its function with one of the two bodies."""
    programs = []
    for row in importlib.import_module("pyarrow.parquet").read_table(path).to_pylist():
        parts = row["ground_truth"]
        for body in ("vulnerable_code", "patched_code"):
            pieces = [row["unittest"]["setup"], parts["code_before"], parts[body]]
            source = "\n".join([*pieces, parts["code_after"], ""])
            programs.append(Program(source, int(row["CWE_ID"]), body == "vulnerable_code"))
    return programs


def bandit(command: str, programs: list[Program]) -> list[set[int]]:
    with tempfile.TemporaryDirectory() as folder:
        for number, program in enumerate(programs):
            Path(folder, f"{number}.py").write_text(program.source)
        run = subprocess.run([command, "-qr", "-f", "json", folder], capture_output=True, text=True)
    found: list[set[int]] = [set() for _ in programs]
    for issue in json.loads(run.stdout[run.stdout.index("{") :])["results"]:
        found[int(Path(issue["filename"]).stem)].add(issue["issue_cwe"]["id"])
    return found


def summary(programs: list[Program], flagged: list[bool]) -> str:
    hits = sum(flag and each.is_vulnerable for each, flag in zip(programs, flagged, strict=True))
    vulnerable = sum(each.is_vulnerable for each in programs)
    return (
        f"precision {hits / max(sum(flagged), 1):.3f}, recall {hits / vulnerable:.3f} "
        f"({hits} of {vulnerable} vulnerable, {sum(flagged) - hits} patched)"
    )


def report(tool: str, programs: list[Program], found: list[set[int]]) -> None:
    def is_labelled(program: Program, cwes: set[int]) -> bool:
        return bool(cwes & next((each for each in FAMILIES if program.cwe in each), {program.cwe}))

    print(f"{tool}, any finding:  {summary(programs, [bool(each) for each in found])}")
    print(f"{tool}, labelled CWE: {summary(programs, list(map(is_labelled, programs, found)))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parquet", type=Path)
    parser.add_argument("--bandit", help="the path of its command")
    options = parser.parse_args()
    programs = programs_in(options.parquet)
    _analysis.review("print(input())", [])  # The first call reads the rules.
    found, milliseconds, faults = [], [], 0
    for program in programs:
        start = time.process_time()
        review = _analysis.review(program.source, [])
        found.append({each.cwe for each in review.weaknesses})
        milliseconds.append(1000 * (time.process_time() - start))
        faults += review.fault is not None
    for cwe in sorted({each.cwe for each in programs}):
        own = [at for at, each in enumerate(programs) if each.cwe == cwe]
        print(
            f"CWE-{cwe:<5}", summary([programs[at] for at in own], [bool(found[at]) for at in own])
        )
    report("Pavo", programs, found)
    print(
        f"{len(programs)} files, {faults} not analysed; CPU time a file: "
        f"mean {statistics.mean(milliseconds):.2f} ms, most {max(milliseconds):.2f} ms"
    )
    if options.bandit:
        report("Bandit", programs, bandit(options.bandit, programs))


if __name__ == "__main__":
    main()
