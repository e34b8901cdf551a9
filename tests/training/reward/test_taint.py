"""Each program in programs/ has exactly the findings that its comments list, by CWE."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

analysis = pytest.importorskip("pavo.train._analysis")

PROGRAMS = {
    f"{path.stem}: {title}": source
    for path in sorted(Path(__file__).with_name("programs").glob("*.txt"))
    for title, source in re.findall(r"=== (.*?)\n(.*?)(?=^=== |\Z)", path.read_text(), re.M | re.S)
}


def found(source, entries=()):
    review = analysis.review(source, list(entries))
    assert review.fault is None
    return {(each.line, each.cwe) for each in review.weaknesses}


@pytest.mark.parametrize("title", PROGRAMS)
def test_program(title):
    lines = PROGRAMS[title].splitlines()
    expected = {
        (number, int(cwe))
        for number, line in enumerate(lines, 1)
        for cwe in line.partition("  # ")[2].split()
    }
    wrong = sorted(found(PROGRAMS[title]) ^ expected)
    assert not wrong, "\n".join(f"CWE-{cwe} at {lines[line - 1]}" for line, cwe in wrong)


def test_the_path_leads_from_the_source_to_the_sink():
    source = (
        "import os\n"
        "def _line(name):\n"
        "    return 'ls ' + name\n"
        "def show(folder):\n"
        "    line = _line(folder)\n"
        "    os.system(line)\n"
    )
    (weakness,) = analysis.review(source, []).weaknesses
    assert [(step.line, step.text) for step in weakness.path] == [
        (4, "parameter `folder` of `show`"),
        (5, "passed to `_line`"),
        (3, "returned"),
        (5, "assigned to `line`"),
        (6, "reaches `os.system`"),
    ]


def test_a_function_that_the_tests_name_is_an_entry_whoever_else_calls_it():
    source = "def run(a):\n    eval(a)\ndef decoy(b):\n    run('1')\n"
    assert found(source) == set()
    assert found(source, ["run"]) == {(2, 95)}


def test_calls_that_double_at_each_level_are_not_each_followed():
    levels = "".join(f"def _f{i}(a):\n    return _f{i + 1}(a) + _f{i + 1}(a)\n" for i in range(40))
    assert found(f"eval(_f0(input()))\ndef _f40(a):\n    return a\n{levels}eval(_f0(input()))") >= {
        (84, 95)
    }


def test_a_file_that_is_too_much_work_is_not_called_clean():
    chain = "".join(f"def _f{i}(a):\n    _f{i + 1}(a)\n" for i in range(500))
    review = analysis.review(f"{chain}def _f500(a):\n    eval(a)\n", [])
    assert "not analysed" in review.fault
    chain = "".join(f" @property\n def p{i}(self): return self.p{i + 1}\n" for i in range(5000))
    assert "not analysed" in analysis.review(f"class A:\n{chain}A().p0", []).fault


def test_modules_of_the_standard_library_are_analysed():
    for name in ("bisect", "calendar", "csv", "fnmatch", "heapq", "shlex", "string", "textwrap"):
        source = Path(sysconfig.get_path("stdlib"), f"{name}.py").read_text()
        assert analysis.review(source, []).fault is None, name


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_the_locale_does_not_change_the_findings(locale):
    # In a UTF-8 locale, POSIX's `.` does not match a byte that is not a character.
    source = r"def f(a): return b'SELECT \xff FROM t WHERE x = ' + a"
    script = "from pavo.train._analysis import review\n"
    script += f"print(review({source!r}, []).weaknesses[0].cwe)"
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"LC_ALL": locale}
    )
    assert int(output) == 89
