"""What the tests and the benchmark share: kernel configurations, the command, and mutants."""

import itertools
import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

from symbolic import Judge

KERNELS = Path(__file__).parent / "kernels"
PAVO = shutil.which("pavo", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
KNOBS = {
    "product": {"SIDE": [16, 32], "ROWS": [1, 2, 3], "COLUMNS": [2, 4], "THREADS": [256, 512]},
    "attend": {"DEPTH": [2, 4, 8, 16], "KEYS": [2, 4, 8], "THREADS": [256, 512]},
    "diverge": {"COUNT": [5, 12, 20, 33], "WIDTH": [1, 2, 3, 4]},
    "reduce": {"ITEM": ["_Float16", "float", "double"], "COUNT": [8, 20, 40, 56]},
    "lanes": {"COUNT": [4, 24, 60, 90]},
}


def configurations():
    for kernel, knobs in KNOBS.items():
        for values in itertools.product(*knobs.values()):
            yield kernel, dict(zip(knobs, values, strict=True))


def write_hip(folder, kernel, **knobs):
    path = folder / f"{kernel}.hip"
    defines = "".join(f"#define {knob} {value}\n" for knob, value in knobs.items())
    path.write_text(
        defines + (KERNELS / "prelude.hip").read_text() + (KERNELS / path.name).read_text()
    )
    return path


def regalloc(*arguments, status=0, **options):
    """With a status of None, any will do."""
    command = [PAVO, "regalloc", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert status in (None, result.returncode), result.stdout + result.stderr
    return result


def verdicts(*arguments):
    result = regalloc(*arguments, "--json", status=None)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)["allocations"]


def read_allocation(text):
    entries = (entry.split("=") for entry in text.split()[2:])
    return {value: (register[0], int(register[1:])) for value, register in entries}


def mutants(program, allocation, seed):
    """Endless changes to an allocation. Each keeps to its values' classes, to alignment and to the
    registers already in use, so that only liveness can show it wrong."""
    draw = random.Random(seed)
    values = list(allocation)
    ends = {"v": 0, "a": 0}
    for value, (bank, first) in allocation.items():
        ends[bank] = max(ends[bank], first + program.width(value))

    def is_allowed(value, bank, first):
        width, kind = program.width(value), program.classes[value]
        in_class = kind.startswith((bank, "av"))
        return in_class and 0 <= first <= ends[bank] - width and (width == 1 or first % 2 == 0)

    while True:
        position = draw.randrange(len(values))
        value, anyone = values[position], draw.choice(values)
        neighbour = values[(position + draw.randint(-4, 4)) % len(values)]
        bank, first = allocation[value]
        change = draw.choice(
            [
                {value: (bank, draw.randrange(ends[bank]))},
                {value: (bank, first + draw.choice([-2, -1, 1, 2]))},
                {value: allocation[neighbour]},
                {value: allocation[anyone], anyone: allocation[value]},
            ]
        )
        if change[value] != allocation[value] and all(
            is_allowed(each, *place) for each, place in change.items()
        ):
            yield change


def function_in(mir, kernel):
    return next(each for each in mir.split("\n---") if re.match(rf"\nname: +{kernel}\n", each))


def execution_faults_search(source, kernel):
    flags = [source, f"--kernel={kernel}"]
    judge = Judge(function_in(regalloc(*flags, "--emit=input").stdout, kernel))
    return judge.shows_wrong(read_allocation(regalloc(*flags, "--emit=allocation").stdout))


def try_mutants(source, kernel, count):
    """Mutates LLVM's allocation. For each mutant: whether the execution shows it wrong, and the
    verifier's report."""
    mir = source.with_suffix(".llvm.mir")
    llvm = [source, f"--kernel={kernel}", "--proposer=llvm"]
    regalloc(*llvm, "--emit=input", "-o", mir)
    allocation = read_allocation(regalloc(*llvm, "--emit=allocation").stdout)
    judge = Judge(function_in(mir.read_text(), kernel))
    assert not judge.shows_wrong(allocation), "the execution faults LLVM's own allocation"
    wrong, flags = [], [f"--kernel={kernel}"]
    for change in itertools.islice(mutants(judge.program, allocation, seed=0), count):
        mutant = allocation | change
        path = source.with_suffix(f".{len(wrong)}.txt")
        path.write_text(" ".join(f"{value}={bank}{n}" for value, (bank, n) in mutant.items()))
        wrong.append(judge.shows_wrong(mutant, moved=change))
        flags.append(f"--verify={path}")
    return list(zip(wrong, verdicts(mir, *flags), strict=True))
