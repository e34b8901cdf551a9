"""`mypy --strict` on a candidate, from which the ways to silence it have been taken out."""

import ast
import contextlib
import importlib.util
import io
import os
import re
import subprocess
import sys
import tempfile
import time
import tokenize
from dataclasses import dataclass
from pathlib import Path

from pavo.errors import Error

# mypy skips the branches that it decides by these.
_DECIDED = {"TYPE_CHECKING", "MYPY", "PY2", "PY3", "version_info", "platform"}
# Other packages are not read, so that a score does not depend on what is installed.
_FLAGS = ["--strict", "--config-file=", "--no-site-packages", "--ignore-missing-imports"]
_FOR_UNREAD_PACKAGES = {"untyped-decorator", "no-any-return"}
_ERROR = re.compile(r"solution\.py:(?:(\d+):)? error: (.*?)(?:  \[([\w-]+)\])?$", re.MULTILINE)


@dataclass(frozen=True)
class TypeFault:
    line: int
    message: str


def _word(node: ast.AST) -> str:
    return str(getattr(node, "id", "") or getattr(node, "attr", "") or getattr(node, "name", ""))


def _undisguised(program: str, tree: ast.Module) -> bytes:
    """With no comments, and no condition that mypy would take as known. Lines keep their places."""
    lines = program.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(program).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    insertions = []
    for node in ast.walk(tree):
        test = getattr(node, "test", None)
        if test and any(_word(part) in _DECIDED for part in ast.walk(test)):
            insertions.append((test.lineno, test.col_offset, b" bool("))
            insertions.append((test.end_lineno, test.end_col_offset, b")"))
    encoded = [line.encode() for line in lines]
    for line, column, text in sorted(insertions, reverse=True):
        encoded[line - 1] = encoded[line - 1][:column] + text + encoded[line - 1][column:]
    return b"\n".join(encoded)


def _imports_other_packages(tree: ast.Module) -> bool:
    modules = [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
    return any(module.partition(".")[0] not in sys.stdlib_module_names for module in modules)


def _cache_folder() -> str:
    """Without its cache of the standard library, mypy takes seconds."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("PAVO_CACHE_DIR") or f"{base}/pavo", "mypy").absolute()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return str(folder) if os.access(folder, os.W_OK) else os.devnull


class TypeCheck:
    """mypy runs from the start of the `with` block, beside whatever that does."""

    def __init__(self, program: str, tree: ast.Module) -> None:
        if importlib.util.find_spec("mypy") is None:
            raise Error("the reward needs mypy: pip install 'pavo-gpu[train]'")
        self._program, self._tree = program, tree

    def __enter__(self) -> "TypeCheck":
        with contextlib.ExitStack() as held:
            folder = held.enter_context(tempfile.TemporaryDirectory(prefix="pavo-types-"))
            # mypy's cache takes files with one name, size and second for the same. The random line
            # and the absolute path keep candidates apart.
            path = Path(folder, "solution.py")
            path.write_bytes(_undisguised(self._program, self._tree) + f"\n# {folder}\n".encode())
            command = [sys.executable, "-m", "mypy", *_FLAGS, f"--cache-dir={_cache_folder()}"]
            self._process = held.enter_context(
                subprocess.Popen(
                    [*command, str(path)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    cwd="/",
                    env={name: value for name, value in os.environ.items() if "MYPY" not in name}
                    | {"NO_COLOR": "1", "FORCE_COLOR": "0"},
                    errors="replace",
                )
            )
            held.callback(self._process.kill)
            self._held = held.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    def faults(self, deadline: float) -> list[TypeFault]:
        try:
            output, _ = self._process.communicate(timeout=max(deadline - time.monotonic(), 0.1))
        except subprocess.TimeoutExpired:
            return [TypeFault(0, "mypy did not finish in time")]
        errors = _ERROR.findall(output)
        if self._process.returncode != 0 and not errors:
            return [TypeFault(0, f"mypy failed: {output[-500:].strip()}")]
        if _imports_other_packages(self._tree):
            errors = [
                (line, message, code)
                for line, message, code in errors
                if code not in _FOR_UNREAD_PACKAGES and not message.endswith('(has type "Any")')
            ]
        return [TypeFault(int(line or 0), message) for line, message, _ in errors] + [
            TypeFault(getattr(node, "lineno", 0), "`no_type_check` turns the checks off")
            for node in ast.walk(self._tree)
            if _word(node).startswith("no_type_check")
        ]
