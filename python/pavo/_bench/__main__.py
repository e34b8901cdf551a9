"""The command line. The `pavo` command hands its arguments over to this."""

import argparse
import importlib.util
import json
import math
import sys
from pathlib import Path
from typing import NoReturn

from pavo.errors import Error

_WRONG_STATUS = 1
_USAGE_STATUS = 2


def _fail(message: str, hint: str = "") -> NoReturn:
    print(f"error[usage]: {message}" + (f"\n   = hint: {hint}" if hint else ""), file=sys.stderr)
    sys.exit(_USAGE_STATUS)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "pavo bench", description="Time the operators of pavo.ops against their fastest peers."
    )
    add = parser.add_argument
    add("suite", choices=["gemm", "attention", "decode", "memory", "moe", "sparse", "all"])
    add("--json", action="store_true", help="print the report as JSON")
    add("--plot", type=Path, metavar="FILE", help="pavo-bench-SUITE.png by default")
    add("--only", action="append", metavar="TEXT", help="the cases whose names contain this")
    add("--burst", type=float, default=100, metavar="MS", help="a burst's length; 100 by default")
    add("--rounds", type=int, default=6, metavar="N", help="bursts of each; 6 by default")
    add("--eager", action="store_true", help="use no CUDA graphs, so that the host's time counts")
    add("--prepare", action="store_true", help="only compile the kernels, in parallel")
    options = parser.parse_args()
    if not 0 < options.burst < math.inf or options.rounds < 1:
        _fail("--burst and --rounds must be positive")
    options.plot = options.plot or Path(f"pavo-bench-{options.suite}.png")
    if options.plot.suffix not in (".png", ".svg", ".pdf") or not options.plot.parent.is_dir():
        _fail(f"--plot must name a .png, .svg or .pdf file in a folder that exists: {options.plot}")
    return options


def main() -> int:
    options = _parse()
    for module, name in (("torch", "PyTorch"), ("matplotlib", "Matplotlib")):
        if importlib.util.find_spec(module) is None:
            _fail(f"`pavo bench {options.suite}` needs {name}", "pip install 'pavo-gpu[torch]'")

    import torch
    from pavo._bench import measure, plot, report, suites

    cases = suites.select(options.suite, options.only)
    if not cases:
        names = "; ".join(case.name for case in suites.select(options.suite))
        _fail("--only matches no case", f"the cases are: {names}")
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        _fail(f"`pavo bench {options.suite}` needs a Hopper GPU, and PyTorch finds none")
    if options.prepare:
        measure.prepare(options.suite, [case.name for case in cases])
        return 0

    method = measure.Method(options.burst / 1000, options.rounds, not options.eager)
    card = measure.Card.current()
    table = sys.stderr if options.json else sys.stdout
    print(report.heading(card, method), file=table, flush=True)
    results = []
    for case in cases:
        results.append(measure.run(case, card, method))
        print(report.row(results[-1], card), file=table, flush=True)
    print(report.summary(results), file=table)
    if options.json:
        print(json.dumps(report.to_json(results, card, method), indent=1), flush=True)
    plot.draw(results, card, options.plot)
    print(f"plot: {options.plot}", file=table)
    return _WRONG_STATUS if any(result.fault for result in results) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Error as error:
        print(error, file=sys.stderr)
        sys.exit(_USAGE_STATUS)
    except OSError as error:
        _fail(str(error))
