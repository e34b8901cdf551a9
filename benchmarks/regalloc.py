"""Register allocation on gfx942: the verifier, the search beside LLVM, and the normal form's size.

python benchmarks/regalloc.py [--mutants 50] [--tokenizer NAME]

It needs clang 19 and no GPU. The tokenizer is fetched by name, as `tokenizers` does.
"""

import argparse
import importlib
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "regalloc"))
trials: Any = importlib.import_module("trials")

PAVO_KERNELS = ["examples/amd", "examples/kernels", "tests/cases/kernels"]
VARIANTS = ["aligned", "general"]
HIP_KERNELS = "tests/regalloc/kernels"


@dataclass
class Case:
    family: str
    label: str
    path: Path
    kernel: str

    def emitted(self, what: str, *flags: str) -> str:
        flags = (f"--kernel={self.kernel}", f"--emit={what}", *flags)
        return str(trials.regalloc(self.path, *flags).stdout)

    def source(self, *flags: str) -> str:
        """Its instructions alone: not the file's LLVM IR, tables or other kernels."""
        whole = self.emitted("input", *flags)
        if self.path.suffix == ".ptx":
            return whole.split(f".entry {self.kernel}(")[1].split(".entry ")[0].partition("{")[2]
        return str(trials.function_in(whole, self.kernel).partition("\nbody:")[2])

    def verdict(self, *flags: str) -> Any:
        return trials.verdicts(self.path, f"--kernel={self.kernel}", *flags)[0]


@dataclass
class Result:
    ours: dict[str, int] | None
    llvm: dict[str, int]
    accepts_llvm: bool
    mutants: list[tuple[bool, dict[str, Any]]]
    texts: tuple[str, str]  # The machine IR and its normal form.

    @property
    def gain(self) -> int:
        return (self.ours["occupancy"] if self.ours else 0) - self.llvm["occupancy"]


def pavo_cases(folder: Path, target: str, stage: str) -> Iterator[Case]:
    """Each launch of every sample that compiles for the target. A variant that repeats another is
    left out."""
    seen = set()
    path = folder / f"kernel.{stage}"
    for family in PAVO_KERNELS:
        for source, variant in product(sorted((ROOT / family).glob("*.py")), VARIANTS):
            flags = [f"--target={target}", f"--emit={stage}", f"--variant={variant}"]
            made = subprocess.run([trials.PAVO, "compile", source, *flags], capture_output=True)
            if made.returncode != 0 or made.stdout in seen:
                continue
            seen.add(made.stdout)
            path.write_bytes(made.stdout)
            for kernel in re.findall(r"\b(pavo_\w+)\(", path.read_text()):
                yield Case(family, f"{kernel[5:].replace('_2e', '.')} {variant}", path, kernel)


def corpus(folder: Path) -> Iterator[Case]:
    yield from pavo_cases(folder, "gfx942", "hip")
    for kernel, knobs in trials.configurations():
        label = " ".join([kernel, *map(str, knobs.values())])
        yield Case(HIP_KERNELS, label, trials.write_hip(folder, kernel, **knobs), kernel)


def measure(case: Case, mutants: int) -> Result | None:
    """None if LLVM spills a vector register."""
    mir = replace(case, path=case.path.with_suffix(".mir"))
    mir.path.write_text(case.emitted("input"))
    if re.search(r"SI_SPILL_\w*[VA]\d+_SAVE", mir.source("--proposer=llvm")):
        return None
    search, is_accepted = case.verdict(), mir.verdict("--proposer=llvm")["verified"]
    if search["verified"]:
        assert search["ours"], search["remark"]
        assert not trials.execution_faults_search(mir.path, case.kernel)
    tried = trials.try_mutants(mir.path, case.kernel, mutants) if is_accepted else []
    return Result(
        search["ours"], search["llvm"], is_accepted, tried, (mir.source(), mir.emitted("normal"))
    )


def figures(taken: dict[str, int] | None) -> str:
    keys = ("vector", "accumulator", "occupancy")
    return " ".join(f"{taken[key] if taken else '-':>5}" for key in keys)


def summarise(family: str, results: list[Result]) -> str:
    found = [(result.ours, result.llvm) for result in results if result.ours]
    means = [
        f"{statistics.mean(pair[side][key] for pair in found):.{digits}f}"
        for key, digits in (("total", 1), ("occupancy", 2))
        for side in (0, 1)
    ]
    gains = [result.gain for result in results]
    counts = [sum(gain > 0 for gain in gains), gains.count(0), sum(gain < 0 for gain in gains)]
    return "| " + " | ".join(map(str, [family, len(results), *means, *counts])) + " |"


def report_verifier(results: list[Result]) -> bool:
    accepted = sum(result.accepts_llvm for result in results)
    mutants = [mutant for result in results for mutant in result.mutants]
    wrong = [verdict for is_wrong, verdict in mutants if is_wrong]
    missed = sum(verdict["verified"] for verdict in wrong)
    others = [verdict["verified"] for is_wrong, verdict in mutants if not is_wrong]
    times = [verdict["verifier_seconds"] * 1000 for verdict in wrong]
    print(f"LLVM's allocation is accepted for {accepted} of {len(results)}")
    print(
        f"of {len(mutants)} mutants the execution shows {len(wrong)} wrong; {missed} are accepted"
    )
    print(f"of the other {len(others)}, {sum(others)} are accepted")
    print(f"CPU time to reject one: mean {statistics.mean(times):.2f} ms, most {max(times):.2f} ms")
    return accepted == len(results) and missed == 0


def report_tokens(name: str, texts: dict[str, list[tuple[str, str]]]) -> None:
    tokenizer = importlib.import_module("tokenizers").Tokenizer.from_pretrained(name)
    for kind, pairs in texts.items():
        sizes = [[len(tokenizer.encode(text).ids) for text in pair] for pair in pairs]
        before, after = map(sum, zip(*sizes, strict=True))
        least = min(1 - normal / source for source, normal in sizes)
        print(
            f"{name}, {len(sizes)} of {kind}: {before} tokens become {after}, "
            f"{1 - after / before:.1%} fewer, and at least {least:.1%} for each"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mutants", type=int, default=50, help="for each configuration")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    options = parser.parse_args()

    families = defaultdict(list)
    texts = defaultdict(list)
    print(f"{'':36}{'search':^18} {'LLVM':^18}\n{'':36}" + "    v     a waves  " * 2)
    with tempfile.TemporaryDirectory() as temporary:
        for case in corpus(Path(temporary)):
            result = measure(case, options.mutants)
            row = f"{figures(result.ours)}  {figures(result.llvm)}" if result else "LLVM spills"
            print(f"{case.label:36}{row}", flush=True)
            if result:
                families[case.family].append(result)
                texts["machine IR"].append(result.texts)
        for case in pavo_cases(Path(temporary), "sm_90a", "ptx"):
            texts["PTX"].append((case.source(), case.emitted("normal")))

    results = [result for each in families.values() for result in each]
    print("\n| kernels | count | registers | LLVM's | waves | LLVM's | better | equal | worse |")
    for family, each in [*families.items(), ("all", results)]:
        print(summarise(family, each))
    is_sound = report_verifier(results)
    report_tokens(options.tokenizer, texts)
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())
