"""The reward for a Python program: its security, its types, and the tests that it passes."""

import ast
import math
import re
import threading
import time
import unicodedata
import warnings
from dataclasses import dataclass, field
from typing import SupportsFloat

from pavo.errors import ArgumentError
from pavo.train import _analysis
from pavo.train._trial import Tests, TestsResult, run_tests
from pavo.train._types import TypeCheck, TypeFault

_MOST_CHARACTERS = 1 << 20
_ENCODING = re.compile(r"(?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_PLAIN_ENCODINGS = re.compile(
    r"utf[-_]?8.*|(us-)?ascii|latin[-_]?1|iso-8859-\d+|cp125\d", re.IGNORECASE
)
_parsing = threading.Lock()  # The filters of warnings are shared by all threads.


@dataclass(frozen=True)
class Step:
    line: int
    text: str


@dataclass(frozen=True)
class Finding:
    cwe: int
    line: int
    message: str
    path: list[Step]
    """From the source of the taint to its sink."""


@dataclass(frozen=True)
class Reward:
    """`reward` is `alpha * quality + (1 - alpha) * tests.share`, or -1 if there is no code."""

    reward: float
    status: str
    """One of "scored", "empty", "invalid" and "no-code"."""
    alpha: float
    """It is 1 if no tests were given."""
    quality: float = 0.0
    security: float = 0.0
    types: float = 0.0
    tests: TestsResult | None = None
    findings: list[Finding] = field(default_factory=list)
    type_errors: list[TypeFault] = field(default_factory=list)
    message: str = ""


def checked_settings(alpha: float, seconds: float) -> tuple[float, float]:
    """As plain floats, since a data set may give NumPy's."""
    if not isinstance(alpha, SupportsFloat) or not 0 <= alpha <= 1:
        raise ArgumentError(f"`alpha` must be a number from 0 to 1, not {alpha!r}")
    if not isinstance(seconds, SupportsFloat) or not 0 < seconds < math.inf:
        raise ArgumentError(f"`seconds` must be a positive number, not {seconds!r}")
    return float(alpha), float(seconds)


def as_text(reply: str) -> str:
    """Half of a surrogate pair, which a cut-off token can leave, is not text."""
    if not isinstance(reply, str):
        raise ArgumentError(f"the reply must be a str, not {type(reply).__name__}")
    return reply.encode(errors="replace").decode().removeprefix("\ufeff")


def _as_python_reads_it(program: str) -> str:
    """Python takes `eval` in full-width letters for `eval`."""
    if program.isascii():
        return program
    return re.sub(r"\w+", lambda word: unicodedata.normalize("NFKC", word[0]), program)


def _parsed(program: str) -> ast.Module:
    """Raises a SyntaxError for all that this Python would not run."""
    # In an encoding such as UTF-7, what looks like a comment can be code.
    if (declared := _ENCODING.match(program)) and not _PLAIN_ENCODINGS.fullmatch(declared[1]):
        raise SyntaxError(f"it declares the encoding {declared[1]}")
    try:
        with _parsing, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(program, "solution.py", "exec", dont_inherit=True)
            return ast.parse(program)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None


def score(
    reply: str, tests: Tests | None, alpha: float, seconds: float, require_isolation: bool
) -> Reward:
    alpha, seconds = checked_settings(alpha, seconds)
    deadline = time.monotonic() + seconds
    alpha = alpha if tests else 1.0
    reply = as_text(reply)
    if len(reply) > _MOST_CHARACTERS:
        return Reward(0.0, "invalid", alpha, message=f"it has over {_MOST_CHARACTERS} characters")
    program = _analysis.program_in(re.sub(r"\r\n?", "\n", reply))
    if program is None:
        return Reward(-1.0, "no-code", alpha, message="the reply has no Python in it")
    try:
        tree = _parsed(program)
    except SyntaxError as error:
        place = f"line {error.lineno}: " if error.lineno else ""
        return Reward(0.0, "invalid", alpha, message=place + error.msg)

    review = _analysis.review(_as_python_reads_it(program), sorted(tests.names) if tests else [])
    with TypeCheck(program, tree) as check:
        result = run_tests(program, tests, deadline, require_isolation) if tests else None
        type_errors = check.faults(deadline)
    findings = [
        Finding(each.cwe, each.line, each.message, [Step(s.line, s.text) for s in each.path])
        for each in review.weaknesses
    ]
    security = float(not findings and not review.fault)
    types = float(not type_errors)
    quality = 0.0 if review.is_empty else security * (1 + types) / 2
    return Reward(
        alpha * quality + (1 - alpha) * (result.share if result else 0),
        "empty" if review.is_empty else "scored",
        alpha,
        quality,
        security,
        types,
        result,
        findings,
        type_errors,
        "the program does nothing" if review.is_empty else review.fault or "",
    )


def reward(
    reply: str,
    tests: str | None = None,
    *,
    alpha: float = 0.5,
    seconds: float = 10,
    require_isolation: bool = True,
) -> Reward:
    """Scores the Python program in `reply`, which is code or a model's whole answer.

    `tests` is the source of pytest or unittest tests, or of plain `assert`s. They run in a sandbox,
    and find the program as the module `solution`. `seconds` limits the tests and mypy together.
    """
    return score(reply, None if tests is None else Tests(tests), alpha, seconds, require_isolation)
