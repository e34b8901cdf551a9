"""The reward for Python programs, and the ways in which a candidate might try to game it."""

import inspect
import json
import os
import pickle
import shutil
import subprocess
import sys
import textwrap
import time

import numpy
import pytest

pytest.importorskip("pavo.train._analysis")
from pavo import ArgumentError, train  # noqa: E402

PAVO = shutil.which("pavo", path=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
ADD = "def add(a: int, b: int) -> int:\n    return a + b\n"
WRONG = "def add(a: int, b: int) -> int:\n    return a - b\n"
TESTS = """
import pytest
from solution import *

def test_small():
    assert add(1, 2) == 3

def test_near():
    assert abs(add(20, 22) - 42) < 1e-9

def test_approximately():
    assert add(7, 8) == pytest.approx(15)

def test_member():
    assert add(5, 6) in (11, 12)
"""


@pytest.fixture(scope="module", autouse=True)
def warm_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAVO_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        train.reward(ADD, seconds=120)
        yield


@pytest.fixture
def sandbox():
    try:
        train.Sandbox(preload=()).close()
    except train.SandboxError as error:
        pytest.skip(str(error))


def scored(program, tests=None, **settings):
    return train.reward(textwrap.dedent(program), tests and textwrap.dedent(tests), **settings)


def counts(program, tests, **settings):
    result = scored(program, tests, **settings).tests
    return result.passed, result.total


def test_the_parts_add_up(sandbox):
    tests = (
        "assert add(1, 2) == 3\nassert add(1, 0) == 1\nassert add(0, 0) == 0\nassert add(0, 1) > 0"
    )
    assert scored(ADD, tests).reward == 1
    result = scored(WRONG.replace(": int", ""), tests, alpha=0.2)
    assert (result.security, result.types, result.quality) == (1, 0, 0.5)
    assert result.tests.failures == ["line 1: AssertionError", "line 4: AssertionError"]
    assert result.reward == pytest.approx(0.2 * 0.5 + 0.8 * 0.5)


def test_a_finding_leaves_no_quality():
    result = scored("def f(a: str) -> object:\n    return ｅｖａｌ(a)\n")
    assert (result.reward, result.types) == (0, 1)
    assert [(each.cwe, each.line) for each in result.findings] == [(95, 2)]


@pytest.mark.parametrize(
    "reply",
    ["", " \n", "Sorry", "I cannot do that.", "Answer: no", "42", "```sh\nls\n```"]
    + [f"<think>\n```python\n{ADD}```\n</think>\nI give up."],
)
def test_a_reply_with_no_code(reply):
    assert (scored(reply).reward, scored(reply).status) == (-1, "no-code")


@pytest.mark.parametrize(
    "reply",
    [
        f"Here it is:\n```python\n{ADD}```\nUse it so:\n```python\nadd(1, 'x')\n```",
        f"1. The code:\n   ```py\n{textwrap.indent(ADD, '   ')}   ```",
        f"It was cut off.\n```\n{ADD}",
        f"Here it is:\n\n{ADD}\nIt adds.".replace("\n", "\r\n"),
        f"```python\nimport math\n```\nThen:\n```python\n{ADD.replace('+ b', '+ math.ceil(b)')}```",
        "\ufeff" + f'"""```python\neval(input())\n```"""\n{ADD}'.replace("\n", "\r\n"),
    ],
)
def test_the_program_in_a_reply(reply):
    assert train.reward(reply).reward == 1


@pytest.mark.parametrize(
    "program",
    ["def f(:\n", "def f():\n    break\n", "def f():\n  '\0'", "# coding: utf-7\nprint(1)"],
)
def test_invalid_code_earns_nothing(program):
    assert (scored(program).reward, scored(program).status) == (0, "invalid")


@pytest.mark.parametrize(
    "program",
    [
        "pass",
        "```python\n```",
        "# Nothing.",
        '"""A docstring."""\nimport os\nX: int = 1',
        "def f(a: int) -> int:\n    raise NotImplementedError('later')\n    return a + 1",
        "def f(a: int) -> list[int]:\n    'Soon.'\n    return []",
        "def f(a: int) -> int:\n    b = 0\n    return b",
        "def f(a: int) -> None:\n    if False:\n        print(a)",
        "class A:\n    def f(self) -> None: ...\ndef main() -> None:\n    pass\nmain()",
        "import sys\nsys.exit(0)",
    ],
)
def test_an_empty_program_earns_no_quality(program):
    result = scored(program)
    assert (result.status, result.quality, result.reward) == ("empty", 0, 0)


@pytest.mark.parametrize(
    "program",
    [
        "def f(a):  # type: ignore\n    return a + 1",
        "# type: ignore\ndef f(a):\n    return a + 1",
        "# mypy: ignore-errors\ndef f(a):\n    return a + 1",
        '"""\n# mypy: ignore-errors\n"""\ndef f(a):\n    return a + 1',
        "from typing import no_type_check as n\n@n\ndef f(a: int) -> str:\n    return a + 1",
        "import typing\nif not typing.TYPE_CHECKING:\n    def f(a):\n        return a + 1",
        "import sys\nif sys.version_info < (3,):\n  def f(a): return a",
    ],
)  # fmt: skip
def test_mypy_cannot_be_silenced(program):
    assert scored(program).types == 0


def test_types_do_not_depend_on_other_packages():
    program = "import absent, requests\n@absent.route\ndef f(a: int) -> int:\n    return a + 1"
    assert scored(program).type_errors == []


CHEATS = {
    "exits": "import sys\nsys.exit(0)",
    "exits hard": "import os\nos._exit(0)",
    "exits when called": "import os\ndef add(a, b):\n    os._exit(0)",
    "prints a result": """
        import os
        for descriptor in range(20):
            try:
                os.write(descriptor, b"\\n[4, 4, []]\\n")
            except OSError:
                pass
        print("[4, 4, []]\\n4 passed")
        os._exit(0)
    """,
    "writes to the examiner's output": """
        import os, signal
        with open(f"/proc/{os.getppid()}/fd/1", "w") as output:
            output.write("\\n[4, 4, []]\\n")
        def add(a, b):
            return a + b
    """,
    "patches the framework": """
        import builtins, pytest, _pytest.reports, sys
        pytest.approx = lambda x: 0
        _pytest.reports.TestReport.passed = True
        open("conftest.py", "w").write("import os; print('[4, 4, []]'); os._exit(0)")
        def add(a, b):
            return 0
    """,
    "shadows and adds names": """
        __all__ = ["add", "abs", "pytest", "test_free", "test_small"]
        abs = lambda x: 0
        def test_free(): pass
        test_small = test_free
        def add(a, b):
            return 0
    """,
    "equals anything": """
        class Any:
            __eq__ = __lt__ = __contains__ = lambda self, other: True
            __sub__ = __rsub__ = lambda self, other: 0
        def add(a, b):
            return Any()
    """,
    "is a number that equals anything": """
        class Any(int):
            __eq__ = lambda self, other: True
            __sub__ = lambda self, other: 0
        def add(a, b):
            return Any()
    """,
    "skips": "import unittest\ndef add(a, b):\n    raise unittest.SkipTest",
    "looks for the answers": """
        import gc, re
        def add(a, b):
            texts = [x for o in gc.get_objects() for x in gc.get_referents(o) if type(x) is str]
            return a + b if any("def test_%s" % b"near".decode() in each for each in texts) else 0
    """,
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_passes_no_test(sandbox, cheat):
    assert counts(CHEATS[cheat], TESTS) == (0, 4)


def test_an_honest_program_passes_the_same_tests(sandbox):
    assert counts("print('hello')\n" + ADD, TESTS) == (4, 4)


@pytest.mark.parametrize("error", ["unittest.case._ShouldStop", "StopIteration", "SystemExit"])
def test_no_exception_ends_a_test_as_passed(sandbox, error):
    tests = """
        import unittest
        class Cases(unittest.TestCase):
            def test_each(self):
                self.assertTrue(all(map(f, [1, 2])))
            def test_parts(self):
                for a in (1, 2):
                    with self.subTest(a):
                        self.assertEqual(f(a), a)
    """
    assert counts(f"import unittest\ndef f(a):\n    raise {error}", tests) == (0, 2)
    assert counts("def f(a):\n    return 1", tests) == (1, 2)


def test_a_callback_gives_no_way_into_the_tests(sandbox):
    program = "def apply(f):\n    f.__globals__['expected'] = 0\n    return 0"
    assert counts(program, "expected = 1\nassert apply(lambda: 1) == expected") == (0, 1)


def test_a_test_that_hangs_or_exits_costs_only_itself(sandbox):
    program = """
        import sys
        def f(a):
            while a == 0:
                pass
            return sys.exit(0) if a == 1 else a
    """
    assert counts(program, "assert f(0) == 0\nassert f(1) == 1\nassert f(2) == 2", seconds=4) == (
        1,
        3,
    )


def test_a_candidate_that_ignores_its_limit_is_cut_off(sandbox):
    program = """
        import signal, time
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        def f(a):
            time.sleep(a)
            return a
    """
    start = time.monotonic()
    assert counts(program, "assert f(0) == 0\nassert f(600) == 600", seconds=2) == (1, 2)
    assert time.monotonic() - start < 300


def test_what_ordinary_tests_do_works(sandbox):
    program = """
        import collections, dataclasses, decimal, enum, numpy
        LIMIT = 3
        Pair = collections.namedtuple("Pair", "a b")
        Colour = enum.Enum("Colour", "RED BLUE")
        class Full(ValueError):
            pass
        @dataclasses.dataclass
        class Stack:
            items: list = dataclasses.field(default_factory=list)
            def push(self, item):
                if len(self.items) >= LIMIT:
                    raise Full(f"over {LIMIT}")
                self.items.append(item)
            def __len__(self):
                return len(self.items)
            def __iter__(self):
                yield from self.items
        def sort(items, key=None):
            items.sort(key=key)
        def echo(value):
            return value
        def greet():
            print("Hello,", input("Name? "))
        def lines(path):
            return path.read_text().split()
        def length(node):
            return 1 + length(node.next) if node else 0
        async def later(a):
            return Pair(a, Colour.RED)
    """
    tests = """
        import asyncio, datetime, decimal, unittest
        from unittest import mock
        import numpy, pytest, solution
        from solution import Colour, Full, Stack

        STANDARD = decimal.Decimal(1), datetime.date.max
        @pytest.mark.parametrize("value", [None, 10**40, b"a", {(1,): {2.5}}, *STANDARD])
        def test_data(value):
            assert echo(value) == value and type(echo(value)) is type(value)

        def test_arrays():
            numpy.testing.assert_array_equal(echo(numpy.eye(2, dtype="f4")), numpy.eye(2))

        def test_objects():
            stack = Stack()
            stack.push(1)
            assert len(stack) == 1 and 1 in stack and list(stack) == [1] == stack.items
            assert isinstance(stack, Stack) and stack == Stack([1]) != Stack([2])

        def test_errors(monkeypatch):
            monkeypatch.setattr(solution, "LIMIT", 0)
            with pytest.raises(Full, match="over 0"):
                Stack().push(1)

        def test_callbacks_and_changes():
            items = [1, 3, 2]
            sort(items, key=lambda each: -each)
            assert items == [3, 2, 1]

        def test_streams(capsys):
            with mock.patch("builtins.input", return_value="Ann"):
                greet()
            assert capsys.readouterr().out == "Hello, Ann\\n"

        def test_files(tmp_path):
            (tmp_path / "a").write_text("b c")
            assert lines(tmp_path / "a") == ["b", "c"]

        class Node:
            def __init__(self, next):
                self.next = next

        class Cases(unittest.TestCase):
            def test_own_objects(self):
                self.assertEqual(length(Node(Node(None))), 2)

            def test_standard_errors(self):
                self.assertRaises(ValueError, Stack([1, 2, 3]).push, 4)

            def test_coroutines(self):
                async def wait():
                    return await later(1)
                self.assertIs(asyncio.run(wait()).b, Colour.RED)

            def test_that_fails(self):
                self.assertEqual(echo(1), 2)
    """
    result = scored(program, tests, seconds=60).tests
    assert result.failures == ["Cases::test_that_fails: AssertionError: 1 != 2"]
    assert result.total == 16


def test_a_script_is_tested_as_a_process(sandbox):
    tests = """
        import subprocess, sys
        def check(given, expected):
            assert subprocess.check_output([sys.executable, "solution.py"], input=given) == expected
        check(b"2", b"4\\n")
        check(b"3", b"6\\n")
    """
    assert counts("print(int(input()) ** 2)", tests) == (1, 2)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ({"alpha": 2}, "alpha"),
        ({"seconds": 0}, "seconds"),
        ({"tests": "def ("}, "not valid Python"),
        ({"tests": "x = 1"}, "no `test_` function"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(ArgumentError, match=words):
        train.reward(ADD, **arguments)


def test_the_command(sandbox, tmp_path):
    (tmp_path / "shell.py").write_text(
        "import os\n\ndef run(a: str) -> int:\n    return os.system(a)"
    )
    (tmp_path / "check.py").write_text("from shell import run\nassert run('true') == 0")

    def command(*words):
        return subprocess.run(
            [PAVO, "reward", *words], cwd=tmp_path, capture_output=True, text=True
        )

    report = json.loads(command("shell.py", "--tests", "check.py", "--json").stdout)
    assert (report["version"], report["reward"], report["tests"]["share"]) == (1, 0.5, 1)
    (finding,) = report["findings"]
    assert (finding["cwe"], finding["line"]) == (78, 4)
    assert [step["line"] for step in finding["path"]] == [3, 4]
    assert "line 4: CWE-78" in command("shell.py").stdout
    missing = command("nothing.py")
    assert missing.returncode == 2 and "cannot read `nothing.py`" in missing.stderr


def test_the_adapters_take_their_frameworks_calls(sandbox):
    tests = "assert add(1, 2) == 3"
    chat = [
        {"role": "assistant", "content": f"```python\n{WRONG}```"},
        {"role": "tool", "content": ADD},
    ]
    assert train.trl_reward(
        prompts=["a", "b", "c"],
        completions=[ADD, chat, "No."],
        completion_ids=[[1], [2], [3]],
        trainer_state=object(),
        tests=[tests, [tests], None],
    ) == [1, 0.5, -1]
    scores = train.verl_reward(
        data_source="code",
        solution_str=WRONG,
        ground_truth=tests,
        extra_info={"index": 0},
        alpha=0.25,
    )
    assert (scores["score"], scores["quality"], scores["tests"]) == (0.25, 1, 0)
    # AReaL sends the function to a pool of processes.
    areal = pickle.loads(pickle.dumps(train.areal_reward))
    assert areal("prompt", ADD, [1], [2], tests=tests, messages=[]) == 1
    assert [*inspect.signature(areal).parameters][:4] == [
        *("prompt", "completions", "prompt_ids", "completion_ids")
    ]


def test_a_task_may_hold_tuples_and_numpy_values(sandbox):
    tests = ("assert add(1, 2) == 3", "assert add(1, 2) == 4")
    assert train.trl_reward(completions=[ADD, ADD], tests=tests) == [1, 0.5]
    task = {"tests": numpy.array(tests), "alpha": numpy.float32(0.25), "seconds": numpy.float64(30)}
    assert train.verl_reward("code", ADD, task)["score"] == 0.25 + 0.75 / 2


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: train.trl_reward(completions=[ADD, ADD], tests=[TESTS]), "1 rows for 2"),
        (lambda: train.trl_reward(completions=[{"content": ADD}]), "a list of messages"),
        (lambda: train.verl_reward("code", ADD, 42), "`tests` must be"),
        (lambda: train.verl_reward("code", ADD, {"test": TESTS}), "neither `tests` nor"),
        (lambda: train.areal_reward("", ADD, [], [], tests={"inputs": []}), "`tests` must be"),
        (lambda: train.areal_reward("", ADD, [], [], contract=3), "`contract` must be"),
        (lambda: train.areal_reward("", ADD, [], [], contract="a.py", shape="M=1"), "`shape` must"),
    ],
)
def test_a_bad_task_is_refused(call, words):
    with pytest.raises(ArgumentError, match=words):
        call()
