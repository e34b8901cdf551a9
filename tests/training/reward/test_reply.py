"""Which part of a model's reply is taken for its program."""

import pytest

analysis = pytest.importorskip("pavo.train._analysis")

ADD = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return a - b\n"
TWICE = "def twice(a):\n    return add(a, a)\n"
ROOT = "def root(a):\n    return math.sqrt(a)\n"
SCRIPT = "print(int(input()) * 2)\n"


def fenced(*blocks):
    return "".join(f"Next:\n```python\n{block}```\n" for block in blocks)


@pytest.mark.parametrize(
    "reply",
    [
        f"~~~python\n{ADD}~~~",
        f"```PYTHON\n{ADD}```",
        f"```python3 title=add.py\n{ADD}```",
        f"Here it is: ```python\n{ADD}```",
        f"```python\n{ADD.rstrip()}```\nThat is all.",
        f"Code goes in ``` fences, so:\n```python\n{ADD}```",
        f"Use ```add``` for this.\n```python\n{ADD}```",
        f"```python\n{ADD}```\n```pycon\n>>> def f(): pass\n```",
        f"```python\n{ADD}```\n```text\n{WRONG}```",
        f"<think>\n{fenced(WRONG)}</think>\n{fenced(ADD)}",
        f"<code>\n{ADD}</code>",
        f"<answer>\nThis adds.\n\n{ADD}</answer>",
        f"Here is the function:\n\n{ADD}",
        f"{ADD}\nIt adds two numbers.",
        f"Sure!\n\n{ADD}\nIt adds two numbers.\n\nAsk if you need more.",
    ],
)
def test_the_code_is_found(reply):
    assert analysis.program_in(reply).strip() == ADD.strip()


def test_a_longer_fence_holds_a_shorter_one():
    program = f'"""\n```\nadd(1, 2)\n```\n"""\n{ADD}'
    assert analysis.program_in(f"So:\n````python\n{program}````") == program


def test_blank_lines_before_unfenced_code_do_not_move_its_end():
    program = f"\n\n\nLIMIT = 1\n{ADD}"
    assert analysis.program_in(f"{program}\nIt adds.") == program


def test_broken_code_is_not_cut_down_to_what_parses():
    program = f"{ADD}\ndef twice(a:\n"
    assert analysis.program_in(program) == program


@pytest.mark.parametrize(
    "blocks, program",
    [
        ([WRONG, ADD], ADD),
        ([ADD, TWICE], f"{ADD}\n{TWICE}"),
        (["import math\n", ROOT], f"import math\n\n{ROOT}"),
        (["import math\n", ROOT, "print(root(4))\n"], f"import math\n\n{ROOT}"),
        ([WRONG, TWICE, ADD + TWICE], ADD + TWICE),
        (["def unrelated():\n    pass\n", ADD], ADD),
        ([ADD, "def test_add():\n    assert add(1, 2) == 3\n"], ADD),
        ([ADD, "class AddTests(TestCase):\n    pass\n"], ADD),
        ([ADD, "from solution import add\ndef main():\n    add(1, 2)\n"], ADD),
        ([WRONG] * 100 + [ADD], ADD),
    ],
)
def test_several_blocks(blocks, program):
    assert analysis.program_in(fenced(*blocks)) == program


@pytest.mark.parametrize("output", ["42\n", "Your number doubled is 4\n", "$ python double.py\n"])
def test_a_script_is_not_replaced_by_its_output(output):
    assert analysis.program_in(f"{fenced(SCRIPT)}It prints:\n```\n{output}```") == SCRIPT
