"""Runs a candidate's tests so that it cannot touch their verdict.

    this process ─ sandbox ─ examiner (the tests, pytest) ─ candidate (the program)

The candidate's process is forked before the tests arrive. The tests call it over a socket, on which
data is copied and any other object stays where it is.
"""

import ast
import builtins
import importlib.util
import json
import re
import time
from dataclasses import dataclass

from pavo.errors import ArgumentError, Error
from pavo.train._sandbox import Sandbox
from pavo.train._trial.cases import has_tests

_EXAMINER = "pavo.train._trial.examiner"
_SECONDS_TO_REPORT = 1.0


@dataclass(frozen=True)
class TestsResult:
    __test__ = False

    share: float
    passed: int
    total: int
    """It is 0 if the candidate ruined the sandbox before the tests were counted."""
    failures: list[str]


class Tests:
    """The source of a task's tests, which may import the candidate under any of `modules`."""

    __test__ = False

    def __init__(self, source: str, modules: tuple[str, ...] = ()) -> None:
        if not isinstance(source, str):
            raise ArgumentError(f"the tests must be a str, not {type(source).__name__}")
        self.source = source.removeprefix("\ufeff")
        self.modules = ("solution", *modules)
        try:
            tree = ast.parse(self.source)
        except (SyntaxError, ValueError) as error:
            raise ArgumentError(f"the tests are not valid Python: {error}") from None
        if not has_tests(tree):
            raise ArgumentError("the tests have no `test_` function and no top-level `assert`")
        read: set[str] = set()
        bound, others = set(dir(builtins)), set()
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
            elif isinstance(node, ast.alias):
                bound.add(node.asname or node.name.partition(".")[0])
                others.add(node.name)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                bound.add(node.name)
            elif isinstance(node, ast.arg):
                bound.add(node.arg)
            elif isinstance(node, ast.ExceptHandler) and node.name:
                bound.add(node.name)
            elif isinstance(node, ast.Attribute):
                others.add(node.attr)
        self.unbound = sorted(name for name in read - bound if not name.startswith("__"))
        """Only these come from the candidate unasked, so it cannot replace `len` or add a test."""
        self.names = read | others
        """All that may name a function of the candidate's."""


def run_tests(program: str, tests: Tests, deadline: float, require_isolation: bool) -> TestsResult:
    if importlib.util.find_spec("pytest") is None:
        raise Error("the reward needs pytest to run tests: pip install 'pavo-gpu[train]'")
    uses_torch = re.search(r"^\s*(import|from) torch\b", f"{program}\n{tests.source}", re.MULTILINE)
    preload = (
        [_EXAMINER, "torch"] if uses_torch and importlib.util.find_spec("torch") else [_EXAMINER]
    )
    with Sandbox(preload=preload, require_isolation=require_isolation) as sandbox:
        for module in tests.modules:
            sandbox.write(f"{module}.py", program)
        outcome = sandbox.run(f"from {_EXAMINER} import Examiner; examiner = Examiner()")
        if outcome.status != "ok":
            raise Error(f"cannot start the tests: {outcome.stderr}")
        seconds = max(deadline - time.monotonic(), 1.0)
        task = (program, tests.source, tests.modules, tests.unbound, seconds)
        outcome = sandbox.run(f"examiner.examine{task!r}", seconds + _SECONDS_TO_REPORT)
    if outcome.status != "ok":
        reason = outcome.stderr.strip().rpartition("\n")[2]
        return TestsResult(0.0, 0, 0, [f"{outcome.status}: {reason}"])
    passed, total, failures = json.loads(outcome.stdout.strip().rpartition("\n")[2])
    return TestsResult(passed / max(total, 1), passed, total, failures)
