"""What `pavo` says to people: explanations, advice and the HTML report."""

import json
import re
import textwrap
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import pytest
from support import KERNELS, edited, pavo, write_kernel, wrong_matmul

KINDS = [
    "tag-mismatch", "coverage", "bounds", "uninitialized", "race", "async-use", "deadlock",
    "arithmetic", "vacuous", "resource", "type", "syntax",
]  # fmt: skip


def report_on(path: Path) -> Any:
    return json.loads(pavo("check", "--json", path).stdout)


def test_explain_lists_every_kind() -> None:
    listed = [line.split()[0] for line in pavo("explain").stdout.splitlines()]
    assert listed == [*KINDS, "usage"]
    misspelt = pavo("explain", "uninitialised")
    assert misspelt.returncode == 2 and "did you mean `uninitialized`?" in misspelt.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_the_examples_get_the_verdicts_that_explain_claims(kind: str, tmp_path: Path) -> None:
    _, wrong, right = re.split(r"\n(?:Wrong|Right):\n", pavo("explain", kind).stdout)
    path = tmp_path / "example.py"
    path.write_text(textwrap.dedent(wrong))
    assert report_on(path)["kernels"][0]["findings"][0]["kind"] == kind
    path.write_text(textwrap.dedent(right))
    assert report_on(path)["verdict"] == "proved"


def test_advice_has_a_line_and_leaves_the_verdict_alone(tmp_path: Path) -> None:
    path = tmp_path / "transpose.py"
    source = (KERNELS / "transpose.py").read_text()
    path.write_text(source.replace("lane ^ r", "lane").replace("r ^ lane", "r"))
    report = report_on(path)
    (advice,) = report["kernels"][0]["advice"]
    assert report["verdict"] == "proved"
    assert "32 times" in advice["message"]
    assert "tile[lane, r]" in path.read_text().splitlines()[advice["line"] - 1]


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.elements: list[tuple[str, dict[str, str | None]]] = []
        self.text = ""
        self.feed(path.read_text())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data: str) -> None:
        self.text += data

    def count(self, style: str) -> int:
        return sum(style in (attrs.get("class") or "").split() for _, attrs in self.elements)


def test_html_draws_the_failing_tile_beside_the_source(tmp_path: Path) -> None:
    done = pavo("check", wrong_matmul(tmp_path), "--html", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert done.returncode == 1 and "error[tag-mismatch]" in done.stdout
    assert "acc = pv.mma(x, y.T, acc)" in page.text and "K=33" in page.text
    assert page.count("wrong") > 0 and page.count("culprit") > 0
    assert re.search(r"\[\d+, \d+\].*thread \d+", page.text)


def test_html_escapes_what_users_wrote_and_loads_nothing(tmp_path: Path) -> None:
    hostile = "</pre><script>alert(1)</script><img src=x>&lt;"
    path = edited("softmax", tmp_path, "axis=0), mask=cols < N)", f"axis=0))  # {hostile}")
    path = path.rename(tmp_path / "\"><img src=y onerror='z'>.py")
    broken = write_kernel(tmp_path / "<script>.py", f"x = (  # {hostile}")
    assert pavo("check", path, broken, "--html", tmp_path / "report.html").returncode == 2
    page = Page(tmp_path / "report.html")
    assert page.text.count(hostile) >= 2 and path.name in page.text
    for tag, attrs in page.elements:
        assert tag not in ("script", "img", "link")
        assert not {"src", "href", "onerror"} & attrs.keys()


def test_html_never_replaces_a_kernel(tmp_path: Path) -> None:
    path = wrong_matmul(tmp_path)
    source = path.read_text()
    for target in (path, tmp_path / "missing" / "report.html"):
        done = pavo("check", path, "--html", target)
        assert done.returncode == 2 and "error[usage]" in done.stderr
    assert path.read_text() == source
