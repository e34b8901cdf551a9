"""Every kernel of the library is proved, and each edit in wrong/*.toml is refuted.

[[case]]
name = "the last block of keys is dropped"
file = "attention.py"              # In pavo/ops/kernels.
kernel = "forward"                 # Optional: all of the file's kernels by default.
constants = { WINDOW = true }      # Optional.
edited = "bands.py"                # Optional: the file that the edits apply to, if not `file`.
edits = [["cdiv(S, BN)", "S // BN"]]  # Each old text occurs exactly once.
expect = ["coverage"]              # A finding must be of one of these kinds.
"""

import ast
import shutil
import sys
from pathlib import Path

import pytest
from checks import KERNELS, assert_proved, check, remarks

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

CASES = {
    f"{path.stem}: {case['name']}": case
    for path in sorted((Path(__file__).parent / "wrong").glob("*.toml"))
    for case in tomllib.loads(path.read_text())["case"]
}
LIBRARY = [
    (path.name, node.name)
    for path in sorted(KERNELS.glob("*.py"))
    for node in ast.parse(path.read_text()).body
    if isinstance(node, ast.FunctionDef)
    and any(
        ast.unparse(each).startswith(("pv.kernel", "pv.program")) for each in node.decorator_list
    )
]


@pytest.mark.parametrize(("file", "kernel"), LIBRARY)
def test_kernel_is_proved(file, kernel):
    assert_proved(file, kernel)


@pytest.mark.parametrize(("file", "kernel"), LIBRARY)
def test_kernel_has_a_wrong_variant(file, kernel):
    assert any(c["file"] == file and c.get("kernel", kernel) == kernel for c in CASES.values())


@pytest.mark.parametrize("name", CASES)
def test_wrong_variant_is_refuted(name, tmp_path):
    case = CASES[name]
    folder = shutil.copytree(KERNELS, tmp_path / "pavo" / "ops" / "kernels")
    edited = folder / case.get("edited", case["file"])
    source = edited.read_text()
    for old, new in case["edits"]:
        assert source.count(old) == 1, f"`{old}` occurs {source.count(old)} times"
        source = source.replace(old, new)
    edited.write_text(source)

    report = check(folder / case["file"], case.get("kernel"), case.get("constants"))
    assert report["verdict"] == "refuted", remarks(report)
    found = {each["kind"] for kernel in report["kernels"] for each in kernel["findings"]}
    assert found & set(case["expect"]), remarks(report)
