from typing import Any

class Step:
    line: int
    text: str

class Weakness:
    cwe: int
    line: int
    message: str
    path: list[Step]

class Review:
    is_empty: bool
    weaknesses: list[Weakness]
    fault: str | None

def review(source: str, entries: list[str], /) -> Review: ...
def program_in(reply: str, /) -> str | None: ...
def syntax_tree(source: str, /) -> list[Any]: ...
