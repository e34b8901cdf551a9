"""The text that the compiler is given for a kernel.

For a kernel at the top of a file, that is the file. A notebook cell is completed with what it takes
from earlier cells, and a kernel inside a function or a block gets a file of its own. Those names
are written with the values that they have when the kernel is defined:

    def make(width):                    def scale(x: pv.In[pv.f32, N, width]): ...
        @pv.kernel                      import pavo as pv
        def scale(x: ...): ...          N = pv.dims("N")
                                        width = 64

Python's value for a dim, a generic or a parameter's type says too little, so for those, and for
what is computed from them, the assignment itself is copied. The compiler proves and runs this one
text, so nothing here is trusted.
"""

import ast
import copy
import functools
import importlib.util
import inspect
import io
import linecache
import math
import numbers
import re
import symtable
import sys
import tokenize
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from pavo import _native, language
from pavo._values import Dim
from pavo.errors import InvalidKernelError

_MISSING: Any = object()
_DECLARING = (
    language.dims,
    language.dtypes,
    language.In,
    language.Out,
    language.InOut,
    language.Const,
)
_PURE = language.dims, language.dtypes, language.cdiv, min, max, abs, int, float, len, tuple, range
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda


def _invalid(message: str, hint: str) -> InvalidKernelError:
    error = InvalidKernelError(f"error[syntax]: {message}\n   = hint: {hint}")
    error.kind = "syntax"
    return error


def _lines_of(function: Callable[..., Any]) -> list[str]:
    path = function.__code__.co_filename
    # A module that is reloaded after an edit must not get the lines of its first import.
    linecache.checkcache(path)
    lines = linecache.getlines(path, function.__globals__)
    if len(lines) < function.__code__.co_firstlineno:
        hint = "Pavo compiles a kernel's text, so define it in a file or a notebook"
        raise _invalid(f"cannot read the source of `{function.__name__}` from `{path}`", hint)
    return lines


def _with_normal_names(text: str) -> str:
    """Python takes names in Unicode's form NFKC, in which the micro sign is a Greek letter."""
    if unicodedata.is_normalized("NFKC", text):
        return text
    lines = io.StringIO(text).readlines()
    # Before Python 3.12, `tokenize` cuts a name at a combining accent.
    skipped = tokenize.COMMENT, tokenize.STRING
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(text).readline))):
        (row, start), (_, end) = token.start, token.end
        if token.type not in skipped and not token.string.isascii() and token.end[0] == row:
            line = lines[row - 1]
            lines[row - 1] = line[:start] + unicodedata.normalize("NFKC", token.string) + line[end:]
    return "".join(lines)


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> ast.Module:
    """Empty for a cell that is not Python."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _statements(block: ast.AST) -> Iterator[ast.stmt]:
    """Those of one scope, at any depth of branches and loops, last first."""
    for child in reversed(list(ast.iter_child_nodes(block))):
        if not isinstance(child, (ast.expr, *_SCOPES)):
            yield from _statements(child)
        if isinstance(child, ast.stmt):
            yield child


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    targets = [*getattr(statement, "targets", []), getattr(statement, "target", None)]
    targets += [item.optional_vars for item in getattr(statement, "items", [])]
    return {
        node.id
        for target in filter(None, targets)
        for node in ast.walk(target)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def _free_names(node: ast.AST, is_kernel: bool = False) -> list[str]:
    """What code takes from outside itself. Only a kernel's own annotations are read."""
    node = copy.deepcopy(node)
    read = [*ast.walk(node.args)] if is_kernel and isinstance(node, ast.FunctionDef) else []
    for inner in ast.walk(node):
        for field in ("annotation", "returns"):
            if getattr(inner, field, None) and inner not in read:
                setattr(inner, field, ast.Constant(None))
    names = set()
    tables = [symtable.symtable(ast.unparse(node), "<kernel>", "exec")]
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            is_outside = not symbol.is_local() if table is tables[0] else symbol.is_global()
            if symbol.is_referenced() and is_outside:
                names.add(symbol.get_name())
    return sorted(names)


@dataclass
class _Scope:
    """The names of a module, a notebook or the functions around a definition."""

    values: Mapping[str, Any]
    statements: Callable[[], Iterable[ast.stmt]]  # Latest first.
    local: frozenset[str] = frozenset()
    outer: "_Scope | None" = None

    def owner(self, name: str) -> "_Scope":
        return self if self.outer is None or name in self.local else self.outer

    def evaluate(self, node: ast.expr) -> Any:
        """Missing if that fails, or could do more than compute a value."""
        for call in ast.walk(node):
            if isinstance(call, ast.Call):
                callee = self.evaluate(call.func)
                if not any(callee is each for each in (*_PURE, *vars(math).values())):
                    return _MISSING
        names = {}
        for name in _free_names(node):
            owner = self.owner(name)
            if name in owner.values:
                names[name] = owner.values[name]
        try:
            return eval(compile(ast.Expression(node), "<kernel>", "eval"), names)
        except Exception:
            return _MISSING

    def assignment(self, name: str) -> ast.expr | None:
        """The expression that last gave the name its value, if it still gives that."""
        statement = next((each for each in self.statements() if name in _bound_by(each)), None)
        if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is None:
            return None
        value = statement.value
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        if isinstance(target, ast.Tuple | ast.List):
            names = [getattr(item, "id", None) for item in target.elts]
            if None in names or name not in names:
                return None
            value = ast.parse(f"({ast.unparse(value)})[{names.index(name)}]", mode="eval").body
        return value if _alike(self.evaluate(value), self.values[name]) else None

    def is_declared(self, name: str, seen: frozenset[str] = frozenset()) -> bool:
        """Whether the name's value comes from a dim, a generic or a parameter's type."""
        if name in seen or name not in self.values:
            return False
        if self.imported(name) is not None:
            return not isinstance(self.values[name], ModuleType | FunctionType)
        value = self.assignment(name)
        if value is None or name in _free_names(value):
            return False
        for node in ast.walk(value):
            if isinstance(node, ast.Name | ast.Attribute):
                found = self.evaluate(node)
                if any(found is each for each in _DECLARING):
                    return True
        return any(self.owner(each).is_declared(each, seen | {name}) for each in _free_names(value))

    def imported(self, name: str) -> str | None:
        """The imports that gave the name its value."""
        value, lines = self.values[name], []
        for statement in self.statements():
            if name not in _bound_by(statement):
                continue
            if isinstance(statement, ast.Import) and isinstance(value, ModuleType):
                for alias in statement.names:
                    if not alias.asname and alias.name.partition(".")[0] == value.__name__ == name:
                        lines.append(f"import {alias.name}")
                continue
            if isinstance(statement, ast.ImportFrom) and not lines:
                module = "." * statement.level + (statement.module or "")
                if package := (self.outer or self).values.get("__package__"):
                    module = importlib.util.resolve_name(module, package)
                member = next(a.name for a in statement.names if (a.asname or a.name) == name)
                is_current = getattr(sys.modules.get(module), member, _MISSING) is value
                if is_current and not isinstance(value, _native.Callable):
                    return f"from {module} import {member} as {name}"
            break
        return "\n".join(dict.fromkeys(lines)) or None


def _alike(first: Any, second: Any) -> bool:
    """Dims have no equality."""
    return first is second or (type(first) is type(second) and repr(first) == repr(second))


def _is_in_file(function: Callable[..., Any]) -> bool:
    return bool(function.__globals__.get("__file__") == function.__code__.co_filename)


def _global_scope(function: Callable[..., Any]) -> _Scope:
    texts = ["".join(_lines_of(function))]
    if not _is_in_file(function):
        # IPython keeps the order in which cells ran. `linecache` has that in which they first did.
        entries = [entry for entry in list(linecache.cache.values()) if len(entry) == 4]
        cells = ["".join(entry[2]) for entry in entries if entry[1] is None]
        texts = [*reversed(function.__globals__.get("_ih") or cells), *texts]
    return _Scope(
        function.__globals__, lambda: (each for t in texts for each in _statements(_parsed(t)))
    )


def _first_line(node: ast.FunctionDef | ast.Lambda) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


class _Definition:
    """A function's syntax, and the scope that it takes names from."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.lines = _lines_of(function)
        found = list(self._find(_parsed("".join(self.lines)), []))
        if len(found) != 1:
            place = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
            raise _invalid(
                f"cannot find the source of `{function.__name__}` at {place}",
                "give each lambda a line of its own" if found else "reload the file after an edit",
            )
        self.node, around = found[0]
        self.scope = _global_scope(function)
        if around and isinstance(around[-1], ast.ClassDef):
            hint = "move it out of the class, whose names its body cannot see"
            raise _invalid(f"`{function.__qualname__}` is defined in a class", hint)
        if around:
            self.scope = self._local_scope([a for a in around if not isinstance(a, ast.ClassDef)])

    def _find(
        self, node: ast.AST, around: list[Any]
    ) -> Iterator[tuple[ast.FunctionDef | ast.Lambda, list[Any]]]:
        code = self.function.__code__
        if not getattr(node, "lineno", 0) <= code.co_firstlineno and not isinstance(node, _SCOPES):
            return
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            name = getattr(node, "name", "<lambda>")
            if (name, _first_line(node)) == (code.co_name, code.co_firstlineno):
                yield node, around
                return
        for child in ast.iter_child_nodes(node):
            yield from self._find(child, [*around, node] if isinstance(node, _SCOPES) else around)

    def _local_scope(self, around: list[Any]) -> _Scope:
        code = self.function.__code__
        # A closure lacks the names that only the decorator and the parameter list use.
        frame = inspect.currentframe()
        while frame and not any(each is code for each in frame.f_code.co_consts):
            frame = frame.f_back
        values = dict(frame.f_locals) if frame else {}
        for name, cell in zip(code.co_freevars, self.function.__closure__ or (), strict=True):
            try:
                values[name] = cell.cell_contents
            except ValueError:
                values.pop(name, None)
        statements = [each for outer in reversed(around) for each in _statements(outer)]
        local = {a.arg for outer in around for a in ast.walk(outer.args) if isinstance(a, ast.arg)}
        local = local.union(values, code.co_freevars, *map(_bound_by, statements))
        local -= {name for s in statements if isinstance(s, ast.Global) for name in s.names}
        earlier = [each for each in statements if each.lineno < code.co_firstlineno]
        return _Scope(values, lambda: earlier, frozenset(local), self.scope)

    def text(self) -> str:
        """Without its indentation, which the lines inside a string keep."""
        in_strings = {
            line
            for node in ast.walk(self.node)
            if isinstance(node, ast.Constant) and node.end_lineno
            for line in range(node.lineno + 1, node.end_lineno + 1)
        }
        first = _first_line(self.node)
        margin = self.lines[self.node.lineno - 1][: self.node.col_offset]
        return "".join(
            line if number in in_strings else line.removeprefix(margin)
            for number, line in enumerate(self.lines[first - 1 : self.node.end_lineno], first)
        ).rstrip("\n")

    def check_defaults(self) -> None:
        """Python worked them out when the function was defined."""
        arguments = self.node.args
        written = [*arguments.defaults, *filter(None, arguments.kw_defaults)]
        values = [
            *(self.function.__defaults__ or ()),
            *(self.function.__kwdefaults__ or {}).values(),
        ]
        for node, value in zip(written, values, strict=True):
            if not isinstance(node, ast.Lambda) and not _alike(self.scope.evaluate(node), value):
                raise _invalid(
                    f"the default `{ast.unparse(node)}` of `{self.function.__name__}` no longer "
                    "has the value that it was defined with",
                    "define the function again, or pass the argument",
                )


class _File:
    """Gathers a kernel and all that it uses."""

    def __init__(self, kernel: _Definition, is_in_cell: bool) -> None:
        self.kernel = kernel
        self.bindings: dict[str, str] = {}
        self.functions: dict[Callable[..., Any], _Definition] = {kernel.function: kernel}
        self.cell = [*_statements(_parsed("".join(kernel.lines)))] if is_in_cell else []
        self.bind(kernel.function.__name__, "" if is_in_cell else kernel.text())
        self.use(_free_names(kernel.node, True), kernel.scope)

    def text(self) -> str:
        """The definitions from the kernel's own file keep their line numbers."""
        lines = [line.rstrip("\n") for line in self.kernel.lines] if self.cell else []
        path = self.kernel.function.__code__.co_filename
        rest, fallbacks = dict(self.bindings), []
        for function, each in sorted(self.functions.items(), key=lambda f: _first_line(f[1].node)):
            name, line = function.__name__, _first_line(each.node)
            if not rest.get(name):
                continue
            if function.__code__.co_filename == path and line > len(lines):
                lines += [""] * (line - 1 - len(lines)) + rest.pop(name).split("\n")
            elif name in self.fallback_names():
                fallbacks.append(rest.pop(name))
        return "\n".join([*fallbacks, *lines, *filter(None, rest.values())]) + "\n"

    def fallback_names(self) -> list[str]:
        """A fallback must come before its kernel."""
        decorators = getattr(self.kernel.node, "decorator_list", [])
        return [name for each in decorators for name in _free_names(each)]

    def bind(self, name: str, text: str) -> bool:
        """Whether the name is new."""
        if name not in self.bindings:
            self.bindings[name] = text
            return True
        if self.bindings[name] != text:
            raise _invalid(
                f"`{name}` means two things in `{self.kernel.function.__name__}` and its helpers",
                "rename one of them",
            )
        return False

    def use(self, names: Iterable[str], scope: _Scope) -> None:
        for name in names:
            owner = scope.owner(name)
            in_cell = [each for each in self.cell if name in _bound_by(each)]
            if in_cell and owner.values is self.kernel.function.__globals__:
                if self.bind(name, ""):
                    self.use_statement(in_cell[0], owner)
            elif name in owner.values:
                self.define(name, owner)
            elif owner.outer is not None:
                raise _invalid(
                    f"`{name}` has no value that `{self.kernel.function.__name__}` can see",
                    "assign it before the kernel, in the function that defines the kernel",
                )
            else:
                self.bind(name, "")  # A builtin, or a mistake that the compiler reports.

    def use_statement(self, statement: ast.stmt, scope: _Scope) -> None:
        if isinstance(statement, ast.FunctionDef) and statement.decorator_list:
            self.use(_free_names(statement, statement.name in self.fallback_names()), scope)
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            self.use(_free_names(statement.value), scope)

    def define(self, name: str, scope: _Scope) -> None:
        if imports := scope.imported(name):
            self.bind(name, imports)
        elif scope.is_declared(name) and (expression := scope.assignment(name)):
            if self.bind(name, f"{name} = {ast.unparse(expression)}"):
                self.use(_free_names(expression), scope)
        else:
            self.define_as(name, scope.values[name])

    def define_as(self, name: str, value: Any) -> None:
        if isinstance(value, ModuleType):
            self.bind(name, f"import {value.__name__} as {name}")
        elif (literal := self.literal(value)) is not None:
            self.bind(name, f"{name} = {literal}")
        elif (member := _builtin_member(value)) is not None:
            self.bind(name, f"from {member[0]} import {member[1]} as {name}")
        elif isinstance(value, tuple | list):
            items = [self.literal(item) or self.item(name, i, item) for i, item in enumerate(value)]
            self.bind(name, f"{name} = ({''.join(f'{item}, ' for item in items)})")
        elif isinstance(value, FunctionType | _native.Callable):
            self.define_function(name, value)
        else:
            raise _invalid(
                f"`{name}` is a `{type(value).__name__}`, which a kernel cannot use",
                "put the numbers that the kernel needs in variables of their own; pass tensors as "
                "arguments",
            )

    def item(self, name: str, index: int, value: Any) -> str:
        self.define_as(f"_{name}_{index}", value)
        return f"_{name}_{index}"

    def literal(self, value: Any) -> str | None:
        if value is None or isinstance(value, bool):
            return repr(value)
        if isinstance(value, str):
            return str.__repr__(value)
        if isinstance(value, numbers.Integral):
            return repr(int(value))
        if isinstance(value, numbers.Real) and math.isfinite(value):
            return repr(float(value))
        if not isinstance(value, Dim | numbers.Real):
            return None
        self.bind("_pavo", "import pavo as _pavo")
        if isinstance(value, Dim):
            return re.sub(r"(?<![\w.])[^\W\d]\w*", r'_pavo.dims("\g<0>")', repr(value))
        return repr(float(value)).replace("nan", "0 * inf").replace("inf", "_pavo.inf")

    def define_function(self, name: str, value: Any) -> None:
        is_kernel = isinstance(value, _native.Callable)
        function = inspect.unwrap(value)
        is_new = function not in self.functions
        if is_new:
            self.functions[function] = _Definition(function)
        definition = self.functions[function]
        node = definition.node
        if isinstance(node, ast.Lambda):
            self.bind(name, f"{name} = {ast.unparse(node)}")
        else:
            self.bind(node.name, definition.text())
            if name != node.name:
                self.bind(name, f"{name} = {node.name}")
        # The compiler says that a function without a decorator is no helper.
        if is_new and (isinstance(node, ast.Lambda) or node.decorator_list):
            self.use(_free_names(node, is_kernel), definition.scope)
            definition.check_defaults()


def _builtin_member(value: Any) -> tuple[str, str] | None:
    """The module and the name of something that the language has."""
    for module in (sys.modules["pavo"], math):
        for name, member in vars(module).items():
            if member is value and not name.startswith("_"):
                return module.__name__, name
    return None


def source_of(function: Callable[..., Any]) -> str:
    if function.__name__ == "<lambda>":
        raise _invalid("a lambda cannot be a kernel", "define it with `def`")
    lines = _lines_of(function)
    is_indented = lines[function.__code__.co_firstlineno - 1].startswith((" ", "\t"))
    if _is_in_file(function) and not is_indented:
        return _with_normal_names("".join(lines))
    return _with_normal_names(_File(_Definition(function), not is_indented).text())
