"""docs/surface.md is what exists: nothing in it is gone, and nothing public is missing from it."""

import dataclasses
import importlib
import inspect
import json
import re
import types

import pytest
from support import KERNELS, ROOT, pavo, wrong_matmul

PAGE = (ROOT / "docs" / "surface.md").read_text()


def rows(heading):
    """By the first cell, the words in backticks of the second."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    found = re.findall(r"^\| `(.*?)`.*? \| (.*?) ?\|", section, re.M)
    return {name: set(re.findall("`(.*?)`", cell)) for name, cell in found}


def assert_same(listed, actual):
    assert not listed - actual, "these are promised, and gone"
    assert not actual - listed, "these are new: list them in docs/surface.md, or make them private"


def spelt(name, value):
    if not inspect.isfunction(value):
        return name
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    parameters = inspect.signature(value).parameters.values()
    names = [stars.get(each.kind, "") + each.name for each in parameters if each.name != "self"]
    return f"{name}({', '.join(names)})"


def members(path):
    module, _, last = path.rpartition(".")
    if not last[0].isupper():
        found = vars(importlib.import_module(path))
    else:
        owner = getattr(importlib.import_module(module), last)
        if dataclasses.is_dataclass(owner):
            return {each.name for each in dataclasses.fields(owner)}
        found = {last: owner.__init__, **vars(owner)}
    return {
        spelt(name, value)
        for name, value in found.items()
        if name[0] != "_" and not isinstance(value, types.ModuleType)
    }


def flags(command):
    path = command.replace("MODEL", str(ROOT / "examples/models/block.py")).replace("SUITE", "all")
    done = pavo(*path.split(), "--help")
    assert done.returncode == 0, done.stderr
    options = re.findall(r"^ +(-\w(?: \S+)?, ?)?(--?[a-zA-Z][\w-]*)", done.stdout, re.M)
    return {flag for short, long in options for flag in (short[:2], long)} - {"", "-h", "--help"}


def keys(value):
    if isinstance(value, list):
        return set().union(*map(keys, value))
    if not isinstance(value, dict):
        return set()
    named_by_user = "shape", "iteration", "obligations_by_kind"
    return set(value).union(*(keys(x) for key, x in value.items() if key not in named_by_user))


def report(command, folder):
    (folder / "a.py").write_text("import os\nos.system(input())\n")
    tiny = "--shape=M=8,N=8,K=8", "--device=cpu", "--attempts=1", "-o", folder / "fast.py"
    arguments = {
        "check": [wrong_matmul(folder)],
        "optimize": [KERNELS / "matmul.py", *tiny],
        "regalloc": [ROOT / "tests/fuzz/machine_ir/loop.ptx"],
        "reward": [folder / "a.py"],
        "cluster plan": [ROOT / "examples/cluster/h800_h20.toml"],
    }[command]
    return json.loads(pavo(*command.split(), *arguments, "--json").stdout)


@pytest.mark.parametrize("path", rows("Python"))
def test_python(path):
    assert_same(rows("Python")[path], members(path))


def test_every_command_is_listed():
    commands = re.findall(r"^  (\w+)  ", pavo("--help").stdout, re.M)
    assert_same({name.split()[0] for name in rows("Flags")}, set(commands))


@pytest.mark.parametrize("command", rows("Flags"))
def test_flags(command):
    assert_same(rows("Flags")[command], flags(command))


def test_environment():
    files = [*ROOT.glob("src/**/*.cpp"), *ROOT.glob("python/**/*.py")]
    reads = r'environ(?:ment\(|\.get\(|\[)"(PAVO_\w+)"'
    found = {name for path in files for name in re.findall(reads, path.read_text())}
    assert_same(set(re.findall(r"`(PAVO_\w+)`", PAGE)), found)


@pytest.mark.parametrize("command", rows("JSON"))
def test_json(command, tmp_path):
    found = report(command, tmp_path)
    assert found["version"] == 1
    assert_same(rows("JSON")[command], keys(found))


@pytest.mark.parametrize("structure", rows("C and C++"))
def test_c(structure):
    header = (ROOT / "src/launcher/interface.h").read_text()
    body = re.search(rf"struct {structure} {{(.*?)}};", header, re.S)[1]
    listed = re.search(rf"^\| `{structure}` \| (.*) \|", PAGE, re.M)[1]
    assert re.findall(r"(\w+)(?:\[\d+\])?;", body) == re.findall("`(.*?)`", listed)
