"""The example cluster, changed as a test needs, and the command that plans it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAVO = shutil.which("pavo", path=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
EXAMPLES = Path(__file__).parents[3] / "examples/cluster"

pytest.importorskip("pavo.train._analysis", reason="built without the tools for training")


def example(folder, *changes):
    """Each change is a text, and what to put in the place of its first occurrence."""
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    path = folder / "h800_h20.toml"
    text = path.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    path.write_text(text)
    return path


def cluster(*arguments):
    return subprocess.run([PAVO, "cluster", *map(str, arguments)], capture_output=True, text=True)


def plan(path, *flags):
    done = cluster("plan", path, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
