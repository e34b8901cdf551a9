"""Which top-level statements of a file of tests are tests themselves."""

import ast

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def _asserts(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Assert | ast.Raise) for each in ast.walk(node))


def is_case(statement: ast.stmt, tree: ast.Module) -> bool:
    """It asserts, or calls a function of the file that does, as in `check(add)`."""
    if isinstance(statement, _DEFINITIONS) or "__name__" in ast.dump(statement):
        return False
    checks = {each.name for each in tree.body if isinstance(each, _DEFINITIONS) and _asserts(each)}
    calls = (each.func for each in ast.walk(statement) if isinstance(each, ast.Call))
    return _asserts(statement) or any(isinstance(f, ast.Name) and f.id in checks for f in calls)


def has_tests(tree: ast.Module) -> bool:
    functions = (each.name for each in ast.walk(tree) if isinstance(each, ast.FunctionDef))
    return any(name.startswith("test") for name in functions) or any(
        is_case(statement, tree) for statement in tree.body
    )
