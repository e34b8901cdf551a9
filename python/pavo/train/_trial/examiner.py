"""Inside the sandbox: runs the tests against the candidate's process, and prints their verdict."""

import __future__

import ast
import contextlib
import ctypes
import importlib
import io
import json
import os
import signal
import socket
import sys
import types
from pathlib import Path
from typing import Any

import pytest
from pavo.train._trial import candidate
from pavo.train._trial.cases import is_case
from pavo.train._trial.peer import CandidateFailure, Peer
from pavo.train._trial.remote import Remote

_PR_SET_DUMPABLE = 4
_MOST_FAILURES = 20
# The candidate can write to the folder, so nothing is read from there.
_FLAGS = ["-c", os.devnull, "--noconftest", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
_FLAGS += ["--assert=plain", "--capture=sys", "--tb=no", "-q"]


class _Verdicts:
    """A plugin of pytest's, which gives it the tests and counts what passes."""

    def __init__(self, tests: types.ModuleType) -> None:
        self.tests = tests
        self.cases: dict[str, str | None] = {}
        """Each test's failure, or None if it has passed."""

    def pytest_collection(self, session: pytest.Session) -> bool:
        module = pytest.Module.from_parent(session, path=Path("tests.py").absolute())
        module.obj = self.tests
        # pytest examines every name in the module, and the candidate's could then answer for it.
        own = vars(self.tests)
        remotes = {name: own.pop(name) for name in list(own) if type(own[name]) is Remote}
        session.items = list(session.genitems(module))
        own |= remotes
        self.cases |= {self._name(item.nodeid): "it did not run" for item in session.items}
        return True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.cases[self._name(report.nodeid)] = "it could not be collected"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        report = yield
        if call.excinfo or not report.passed:
            self.cases[self._name(item.nodeid)] = _described(call.excinfo and call.excinfo.value)
        elif call.when == "call" and self.cases[self._name(item.nodeid)] == "it did not run":
            self.cases[self._name(item.nodeid)] = None
        return report

    @staticmethod
    def _name(node: str) -> str:
        return node.partition("::")[2] or node


def _described(error: object) -> str:
    return f"{type(error).__name__}: {error!s:.200}".removesuffix(": ")


def _solution(load: Any) -> types.ModuleType:
    """The module that the tests import. The program is run when they first need a name of it."""

    originals: dict[str, Any] = {}

    class Solution(types.ModuleType):
        def __getattr__(self, name: str) -> Any:
            if name.startswith("__") and name != "__all__":
                raise AttributeError(name)
            return [] if name == "__all__" else getattr(load(), name)

        def __setattr__(self, name: str, value: Any) -> None:
            with contextlib.suppress(AttributeError):
                originals.setdefault(name, getattr(load(), name))
            setattr(load(), name, value)

        def __delattr__(self, name: str) -> None:
            # This is how a patch is undone, since the name is not in this module's own dictionary.
            if name in originals:
                setattr(load(), name, originals.pop(name))
            else:
                delattr(load(), name)

    return Solution("solution")


class Examiner:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        self._process = os.fork()
        if self._process == 0:
            candidate.serve(theirs)
        theirs.close()
        self._peer = Peer(ours, trusts_other=False)
        self._module: Any = None
        self._load_failure = ""

    def _load(self, program: str, seconds: float) -> Any:
        if self._module is None and not self._load_failure:
            try:
                (load,) = self._peer.receive()
                self._module = load(
                    program,
                    seconds,
                    lambda text: sys.stdout.write(text),
                    lambda *prompt: input(*prompt),
                )
            except BaseException as error:
                self._load_failure = f"the program failed on import: {_described(error)}"
        if self._load_failure:
            raise CandidateFailure(self._load_failure)
        return self._module

    def _seal(self, seconds: float) -> None:
        """From here on the candidate cannot read this process, and cannot keep it waiting."""
        if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
            raise OSError("cannot protect the tests from the candidate")
        sys.path[:] = [entry for entry in sys.path if entry not in ("", os.getcwd())]
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        signal.signal(signal.SIGALRM, lambda *_: self._peer.channel.shutdown(socket.SHUT_RDWR))
        signal.setitimer(signal.ITIMER_REAL, seconds)

    def examine(
        self,
        program: str,
        source: str,
        modules: tuple[str, ...],
        unbound: list[str],
        seconds: float,
    ) -> None:
        self._seal(seconds)
        solution = _solution(lambda: self._load(program, seconds))
        sys.modules.update({name: solution for name in modules if name not in sys.modules})
        tests = sys.modules["tests"] = types.ModuleType("tests")
        verdicts = _Verdicts(tests)
        with contextlib.redirect_stdout(io.StringIO()):
            for name in unbound:
                with contextlib.suppress(AttributeError, CandidateFailure):
                    vars(tests)[name] = _meaning(name, solution, modules)
            verdicts.cases |= _run_top_level(ast.parse(source), tests)
            pytest.main(_FLAGS, [verdicts])
        failures = [f"{name}: {why}" for name, why in verdicts.cases.items() if why is not None]
        total = len(verdicts.cases)
        passed = 0 if self._load_failure else total - len(failures)
        reasons = [self._load_failure] if self._load_failure else failures[:_MOST_FAILURES]
        print("\n" + json.dumps([passed, total, reasons]))


def _meaning(name: str, solution: types.ModuleType, modules: tuple[str, ...]) -> Any:
    """Of a name that the tests use and never bind. A module is not the candidate's to supply."""
    if name in ("math", "re", "os", "sys", "json", "pytest", "unittest"):
        return importlib.import_module(name)
    return getattr(solution, name, solution) if name in modules else getattr(solution, name)


def _run_top_level(tree: ast.Module, tests: types.ModuleType) -> dict[str, str | None]:
    """Any statement that raises counts as a failed test, and the next one still runs."""
    cases: dict[str, str | None] = {}
    flags = 0
    for number, statement in enumerate(tree.body):
        name = f"line {statement.lineno}"
        name += f" ({number})" * (name in cases)
        try:
            code = compile(ast.Module([statement], []), "tests.py", "exec", flags, True)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            exec(code, vars(tests))
        except BaseException as error:
            cases[name] = _described(error)
        else:
            if is_case(statement, tree):
                cases[name] = None
    return cases
