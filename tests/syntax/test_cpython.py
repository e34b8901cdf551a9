"""The parser against CPython's: both trees are put in one form, and must be equal.

PAVO_ALL_OF_STDLIB=1 takes every file of the standard library, with its tests, and not a sample.
"""

# ruff: noqa: E501
import ast
import os
import re
import sys
import sysconfig
import tokenize
import unicodedata
import warnings
from functools import reduce
from pathlib import Path

import pytest
from pavo import Error

analysis = pytest.importorskip("pavo.train._analysis")

HEADER = (Path(__file__).resolve().parents[2] / "src/syntax/tree.h").read_text()
_, NODES, STATEMENTS, _ = (
    re.findall(r"^ +(\w+),", body, re.MULTILINE)
    for body in re.findall(r"enum class.*?\};", HEADER, re.DOTALL)
)
OPERATORS = (
    "Add Sub Mult MatMult Div FloorDiv Mod Pow LShift RShift BitAnd BitOr BitXor "
    "Lt LtE Gt GtE Eq NotEq Is IsNot In NotIn UAdd USub Invert Not"
).split()


def node(kind, *children, text="", integer=0, real=0.0, operators=(), parameters=()):
    if isinstance(text, str):
        text = text.encode(errors="surrogatepass")
    return kind, text, integer, real, list(operators), list(parameters), list(children)


def our_node(raw):
    if raw is None:
        return None
    kind, _, text, integer, real, operators, parameters, children = raw
    if NODES[kind] in ("Name", "Attribute"):
        # The parser leaves this to its caller.
        text = unicodedata.normalize("NFKC", text.decode())
    return node(
        NODES[kind],
        *map(our_node, children),
        text=text,
        integer=integer,
        real=real,
        operators=(OPERATORS[each] for each in operators),
        parameters=map(our_parameter, parameters),
    )


def our_parameter(raw):
    return raw[0], our_node(raw[1]), our_node(raw[2]), *raw[3:]


def our_statement(raw):
    kind, line, value, targets, op, detail, parameters, generics, decorators, *rest = raw
    is_async, *blocks = rest
    return (
        STATEMENTS[kind],
        line if STATEMENTS[kind] not in UNPLACED else 0,
        our_node(value),
        [our_node(each) for each in targets],
        OPERATORS[op],
        our_node(detail),
        [our_parameter(each) for each in parameters],
        [each[0] for each in generics],
        [our_node(each) for each in decorators],
        is_async,
        *([our_statement(each) for each in block] for block in blocks),
    )


# CPython keeps no line for these.
UNPLACED = ("Finally", "Case")
NOTHING = node("None")
BY_FIELDS = {
    "Tuple": ("Tuple", "elts"),
    "List": ("List", "elts"),
    "Set": ("Set", "elts"),
    "Starred": ("Starred", "value"),
    "Subscript": ("Subscript", "value", "slice"),
    "Slice": ("Slice", "lower", "upper", "step"),
    "IfExp": ("Conditional", "test", "body", "orelse"),
    "NamedExpr": ("Named", "target", "value"),
    "Await": ("Await", "value"),
    "Yield": ("Yield", "value"),
    "YieldFrom": ("YieldFrom", "value"),
    "MatchSequence": ("List", "patterns"),
}
COMPREHENSIONS = {
    "ListComp": "Comprehension",
    "SetComp": "SetComprehension",
    "DictComp": "DictionaryComprehension",
    "GeneratorExp": "Generator",
}


def name(text):
    return node("Name", text=text or "_")


def constant(value):
    if value is None or value is ...:
        return NOTHING if value is None else node("Ellipsis")
    if isinstance(value, str | bytes):
        return node("String" if isinstance(value, str) else "Bytes", text=value)
    if isinstance(value, int) and value < 2**63:
        return node("Bool" if isinstance(value, bool) else "Integer", integer=int(value))
    return node("Real", real=value) if isinstance(value, float) else node("Numeral")


def formatted(parts):
    """CPython's versions differ in whether they keep empty texts and join neighbours."""
    result = []
    for part in map(their_node, parts):
        if part[0] == "String" and result and result[-1][0] == "String":
            part = node("String", text=result.pop()[1] + part[1])
        if part != node("String"):
            result.append(part)
    return node("Formatted", *result)


def arguments(positional, keywords):
    written = sorted([*positional, *keywords], key=lambda each: (each.lineno, each.col_offset))
    return map(their_node, written)


def their_parameters(args):
    def one(arg, default=None, *flags):
        return arg.arg, optional(arg.annotation), optional(default), *flags

    positional = args.posonlyargs + args.args
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults
    for arg, default in zip(positional, defaults, strict=True):
        yield one(arg, default, arg in args.posonlyargs, False, False, False)
    if args.vararg:
        yield one(args.vararg, None, False, False, True, False)
    for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True):
        yield one(arg, default, False, True, False, False)
    if args.kwarg:
        yield one(args.kwarg, None, False, True, False, True)


def optional(tree):
    return tree and their_node(tree)


def entries(keys, values):
    for key, value in zip(keys, map(their_node, values), strict=True):
        yield node("Entry", their_node(key), value) if key else node("DoubleStarred", value)


def their_node(tree):
    kind = type(tree).__name__
    if kind in BY_FIELDS:
        ours, *fields = BY_FIELDS[kind]
        parts = [getattr(tree, field) for field in fields]
        return node(ours, *map(their_node, parts[0] if isinstance(parts[0], list) else parts))
    if kind in COMPREHENSIONS:
        is_mapping = kind == "DictComp"
        parts = [*entries([tree.key], [tree.value])] if is_mapping else [their_node(tree.elt)]
        for each in tree.generators:
            clause = "AsyncForClause" if each.is_async else "ForClause"
            parts.append(node(clause, their_node(each.target), their_node(each.iter)))
            parts += [node("IfClause", their_node(test)) for test in each.ifs]
        return node(COMPREHENSIONS[kind], *parts)
    match tree:
        case None:
            return NOTHING
        case ast.Name():
            return name(tree.id)
        case ast.Constant() | ast.MatchSingleton():
            return constant(tree.value)
        case ast.Attribute():
            return node("Attribute", their_node(tree.value), text=tree.attr)
        case ast.JoinedStr():
            return formatted(tree.values)
        case ast.FormattedValue():
            spec = [formatted(tree.format_spec.values)] if tree.format_spec else []
            conversion = chr(tree.conversion) if tree.conversion > 0 else ""
            return node("Field", their_node(tree.value), *spec, text=conversion)
        case ast.Dict():
            return node("Dictionary", *entries(tree.keys, tree.values))
        case ast.Call():
            return node("Call", their_node(tree.func), *arguments(tree.args, tree.keywords))
        case ast.keyword():
            ours = "Keyword" if tree.arg else "DoubleStarred"
            return node(ours, their_node(tree.value), text=tree.arg or "")
        case ast.UnaryOp():
            return node("Unary", their_node(tree.operand), operators=[type(tree.op).__name__])
        case ast.BinOp():
            operands = their_node(tree.left), their_node(tree.right)
            return node("Binary", *operands, operators=[type(tree.op).__name__])
        case ast.Compare():
            operands = map(their_node, [tree.left, *tree.comparators])
            return node("Compare", *operands, operators=[type(op).__name__ for op in tree.ops])
        case ast.BoolOp():
            ours = type(tree.op).__name__
            return reduce(lambda *pair: node(ours, *pair), map(their_node, tree.values))
        case ast.Lambda():
            return node("Lambda", their_node(tree.body), parameters=their_parameters(tree.args))
        case ast.alias():
            return (
                node("As", name(tree.name), name(tree.asname)) if tree.asname else name(tree.name)
            )
        case ast.MatchValue():
            return their_node(tree.value)
        case ast.MatchOr():
            return reduce(lambda *pair: node("Or", *pair), map(their_node, tree.patterns))
        case ast.MatchAs():
            own = name(tree.name)
            return node("As", their_node(tree.pattern), own) if tree.pattern else own
        case ast.MatchStar():
            return node("Starred", name(tree.name))
        case ast.MatchMapping():
            rest = [node("DoubleStarred", name(tree.rest))] if tree.rest else []
            return node("Dictionary", *entries(tree.keys, tree.patterns), *rest)
        case ast.MatchClass():
            keywords = zip(tree.kwd_attrs, map(their_node, tree.kwd_patterns), strict=True)
            named = (node("Keyword", value, text=key) for key, value in keywords)
            return node("Call", *map(their_node, [tree.cls, *tree.patterns]), *named)
    raise NotImplementedError(kind)


def statement(kind, tree, value=NOTHING, targets=(), detail=None, **given):
    def field(key):
        return given[key] if key in given else map(their_statement, getattr(tree, key, ()))

    return (
        kind,
        0 if kind in UNPLACED else tree.lineno,
        value,
        list(targets),
        type(tree.op).__name__ if kind == "Augment" else "Add",
        optional(detail),
        list(given.get("parameters", ())),
        [each.name for each in getattr(tree, "type_params", ())],
        [their_node(each) for each in getattr(tree, "decorator_list", ())],
        type(tree).__name__.startswith("Async"),
        *(list(field(key)) for key in ("body", "clauses", "orelse")),
    )


def their_statement(tree):
    def own(kind, value=None, targets=(), detail=None, **given):
        return statement(kind, tree, their_node(value), map(their_node, targets), detail, **given)

    kind = type(tree).__name__.removeprefix("Async")
    match kind:
        case "Expr":
            return own("Evaluate", tree.value)
        case "Assign":
            return own(kind, tree.value, tree.targets)
        case "AugAssign":
            return own("Augment", tree.value, [tree.target])
        case "AnnAssign":
            ours = "Annotate" if tree.value else "Declare"
            return own(ours, tree.value, [tree.target], tree.annotation)
        case "If" | "While":
            return own(kind, tree.test)
        case "For":
            return own(kind, tree.iter, [tree.target])
        case "With":
            body = map(their_statement, tree.body)
            for item in reversed(tree.items):
                body = [own(kind, item.context_expr, filter(None, [item.optional_vars]), body=body)]
            return body[0]
        case "FunctionDef":
            own_name, listed = [name(tree.name)], their_parameters(tree.args)
            return statement("Define", tree, NOTHING, own_name, tree.returns, parameters=listed)
        case "ClassDef":
            header = node("Call", name(tree.name), *arguments(tree.bases, tree.keywords))
            return statement("Class", tree, header, [name(tree.name)])
        case "Return":
            return own(kind, tree.value)
        case "Assert":
            return own(kind, tree.test, (), tree.msg)
        case "Raise":
            return own(kind, tree.exc, (), tree.cause)
        case "Delete":
            return own(kind, None, tree.targets)
        case "Try" | "TryStar":
            ours = "Except" if kind == "Try" else "ExceptGroup"
            clauses = [
                statement(ours, each, their_node(each.type), [name(each.name)] if each.name else [])
                for each in tree.handlers
            ]
            if tree.finalbody:
                clauses.append(
                    statement("Finally", None, body=map(their_statement, tree.finalbody))
                )
            return own("Try", clauses=clauses)
        case "Import":
            return own(kind, None, tree.names)
        case "ImportFrom":
            module = name("." * tree.level + (tree.module or ""))
            return statement(kind, tree, module, map(their_node, tree.names))
        case "Global" | "Nonlocal":
            return statement(kind, tree, NOTHING, map(name, tree.names))
        case "Match":
            cases = (
                statement("Case", each, their_node(each.pattern), (), each.guard)
                for each in tree.cases
            )
            return own(kind, tree.subject, clauses=cases)
        case "TypeAlias":
            return own(kind, tree.value, [tree.name])
    return own(kind)


def as_patterns(tree):
    """In `case a, b:` Pavo keeps the tuple that is written, and CPython any sequence."""
    if isinstance(tree, tuple) and tree[0] == "Case" and tree[2][0] == "Tuple":
        tree = (*tree[:2], ("List", *tree[2][1:]), *tree[3:])
    is_statement = isinstance(tree, tuple) and len(tree) == 13
    return (*tree[:10], *([*map(as_patterns, b)] for b in tree[10:])) if is_statement else tree


def first_difference(source):
    """The line of the first top-level statement that differs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = [their_statement(each) for each in ast.parse(source).body]
    ours = [as_patterns(our_statement(each)) for each in analysis.syntax_tree(source)]
    assert len(ours) == len(theirs)
    return next((b[1] for a, b in zip(ours, theirs, strict=True) if a != b), None)


def library_sources():
    root = Path(sysconfig.get_path("stdlib"))
    everything = bool(os.environ.get("PAVO_ALL_OF_STDLIB"))
    paths = sorted(root.rglob("*.py") if everything else root.glob("*.py"))
    paths += [] if everything else sorted(root.glob("asyncio/*.py"))
    for path in (each for each in paths if "site-packages" not in each.parts):
        try:
            with tokenize.open(path) as file, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                ast.parse(source := file.read())
        except (SyntaxError, UnicodeError, ValueError):
            continue
        # The parser has no table of Unicode's names.
        yield path, re.sub(r"(?<!\\)((?:\\\\)*)\\N\{[\w -]+\}", r"\1\\ufffd", source)


def test_the_standard_library():
    sources = list(library_sources())
    assert len(sources) > 100
    differences = {}
    for path, source in sources:
        try:
            if line := first_difference(source):
                differences[str(path)] = line
        except (RuntimeError, Error) as error:
            differences[str(path)] = str(error)
    print(f"{len(sources)} files")
    assert differences == {}


RARE = [
    (10, "with (a as b, c as (d, e),): pass\nwith (a, b) as c: pass\nwith (a): pass\nwith (a).b: pass"),
    (10, "async def f():\n async with a as b, c: [d async for d in e if await d]\n async for a in b: yield"),
    (10, "match a, *b:\n case [1, -2, 3+4j, *_] | {'k': (x), **r} if x: pass\n case P.Q(a, b=None) as c: pass\n case x, (): pass"),
    (10, "match = case = type = 1\nmatch(a)\nmatch[a]: int = 1\nprint(match, type)"),
    (10, "f(*a or b, c=1, *d, **e)\nx[a:b, ::c, (d := 1)]\n{**a, b: c}\n{*a, b}\n*a, [b, *c] = d"),
    (10, "def f(a, /, b=1, *c: int, d, e=2, **g) -> None: yield from (yield)\nlambda *, a=1, **b: 0"),
    (10, r"""f'{a!r:>{w}.{p}} {b = } {c=:x} {{}} \x41\101\u00e9' 'z' rf'\d{d != e}'; b'\xff\u' B'\0'"""),
    (10, "1j; 0xFFFFFFFFFFFFFFFFF; 1e999; 1_0.0; 0o17; 1 .real; del (a, b), c[0], d.e,"),
    (10, "from ... import a\nfrom .b.c import (d as e, f,)\nimport g.h as i, j\nraise a from b"),
    (11, "try: pass\nexcept* (A, B) as c: pass\nelse: pass\nfinally: pass\nx[*a]\ndef f(*a: *T): pass"),
    (12, "type A[T: int, *U, **P] = T\nclass B[T](C, m=1): pass\ndef f[T](): pass"),
    (12, "f'{a['b']:{f'{c}'}} {d # e\n}'"),
]  # fmt: skip


@pytest.mark.parametrize("minor, source", RARE)
def test_rare_constructs(minor, source):
    if sys.version_info < (3, minor):
        pytest.skip(f"needs Python 3.{minor}")
    assert first_difference(source) is None


@pytest.mark.parametrize(
    "source",
    ["try: pass", "f'{}'", "f'a}'", "f'{a b}'", "'\\xZ'", "{a: b, c}", "1 = a", "class: pass"]
    + ["x = " + link * 20000 + "1" for link in ("-", "lambda: ", "await ", "1 + ")],
    ids=lambda source: source[:20],
)
def test_what_is_not_python_is_refused(source):
    assert analysis.review(source, []).fault.startswith("line 1: ")
