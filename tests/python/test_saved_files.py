"""Kernels, models and arrays as people save them: each gives the clean file's result."""

import linecache
import os
import sys
import textwrap

import numpy as np
import pavo as pv
import pytest
from support import load, pavo, write_kernel

CLEAN = '''import pavo as pv

N = pv.dims("N")
WIDTH = 32


@pv.inline
def twice(value):
    """Two
    lines."""
    return value + \\
        value


@pv.kernel(warps=1)
def double(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    for i in pv.grid(pv.cdiv(N, WIDTH)):  # One tile.
        tile = pv.load(x.tile(i * WIDTH, WIDTH))
        pv.store(y.tile(i * WIDTH, WIDTH), twice(tile))
'''
X = np.arange(40, dtype="f")
NAMES = "In, Out, cdiv, dims, f32, grid, inline, kernel, load, store"
BOM = "\ufeff"


def importing(line, prefix=""):
    return CLEAN.replace("pv.", prefix).replace("import pavo as pv", line)


FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": BOM + CLEAN,
    "tabs": CLEAN.replace("    ", "\t"),
    "no-final-newline": CLEAN.rstrip(),
    "trailing-blanks": CLEAN.replace(":\n", ": \t\n") + "\f\n    ",
    "non-ascii": CLEAN.replace("WIDTH", "宽度").replace('"N"', '"größe"').replace("One", "µ × 🦚"),
    "from-import": importing(f"from pavo import ({NAMES})"),
    "star-import": importing("from pavo import *"),
    "plain-import": importing("import pavo", "pavo."),
    "future": '"""Doubles."""\nfrom __future__ import annotations\n' + CLEAN,
    "return-type": CLEAN.replace("N]):", "N]) -> None:").replace("tile =", "tile: pv.Tile ="),
}


def run_on_x(path, folder):
    np.save(folder / "x.npy", X)
    files = f"--input=x={folder}/x.npy", f"--output=y={folder}/y.npy"
    done = pavo("run", path, "--device=cpu", *files)
    assert done.returncode == 0, done.stderr
    return np.load(folder / "y.npy")


@pytest.mark.parametrize("form", FORMS)
def test_kernel_file(form, tmp_path):
    folder = tmp_path / "my kernels, für später"
    folder.mkdir()
    path = folder / "double (1).py"
    path.write_bytes(FORMS[form].encode())
    assert "double: proved" in pavo("check", path).stdout
    np.testing.assert_array_equal(run_on_x(path, folder), 2 * X)
    np.testing.assert_array_equal(load(path).double(X), 2 * X)


@pytest.mark.parametrize("form", ["crlf", "cr", "bom", "no-final-newline"])
def test_a_finding_keeps_its_place(form, tmp_path):
    path = tmp_path / "double.py"
    reports = []
    for source in (CLEAN, FORMS[form]):
        path.write_bytes(source.replace("twice(tile)", "twice(tiles)").encode())
        reports.append(pavo("check", path).stdout)
    assert reports[0] == reports[1] and "double.py:19:50" in reports[0]


def test_a_type_in_quotes_is_named(tmp_path):
    path = tmp_path / "double.py"
    path.write_text(CLEAN.replace("pv.In[pv.f32, N]", '"pv.In[pv.f32, N]"'))
    assert "a string is not a parameter's type" in pavo("check", path).stdout


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_other_encodings_are_named(encoding, tmp_path):
    path = tmp_path / "double.py"
    path.write_bytes(f"# coding: {encoding}\n# größe\n{CLEAN}".encode(encoding))
    done = pavo("check", path)
    assert done.returncode == 2 and "save it as UTF-8" in done.stdout + done.stderr


def test_python_reads_a_declared_encoding_in_a_folder_with_one(tmp_path, monkeypatch):
    folder = tmp_path / os.fsdecode(b"gr\xf6\xdfe")
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    (folder / "double.py").write_bytes(f"# coding: latin-1\n# größe\n{CLEAN}".encode("latin-1"))
    np.testing.assert_array_equal(load(folder / "double.py").double(X), 2 * X)


def test_python_normalises_names(tmp_path):
    micro, mu = "\u00b5", "\u03bc"
    path = tmp_path / "double.py"
    source = CLEAN.replace("double", f"{micro}s").replace("x:", f"{micro}:").replace("x.", f"{mu}.")
    path.write_bytes(source.encode())
    np.testing.assert_array_equal(getattr(load(path), f"{mu}s")(**{mu: X}), 2 * X)


def test_imported_helpers(tmp_path):
    helpers, kernel = CLEAN.split("@pv.kernel")
    (tmp_path / "hélpers.py").write_bytes((BOM + helpers.replace("\n", "\r\n")).encode())
    path = tmp_path / "double.py"
    header = "import pavo as pv\nfrom hélpers import N, WIDTH, twice\n"
    path.write_bytes(f"{header}@pv.kernel{kernel}".encode())
    np.testing.assert_array_equal(run_on_x(path, tmp_path), 2 * X)


class Notebook:
    """Runs cells as IPython does."""

    def __init__(self, monkeypatch):
        self.monkeypatch = monkeypatch
        self.names = {"__name__": "__main__", "_ih": [""]}

    def run(self, *cells):
        for cell in map(textwrap.dedent, cells):
            path = f"/absent/ipykernel_1/{abs(hash(cell))}.py"
            entry = len(cell), None, cell.splitlines(keepends=True), path
            self.monkeypatch.setitem(linecache.cache, path, entry)
            self.names.get("_ih", []).append(cell)
            exec(compile(cell, path, "exec"), self.names)
        return self.names


@pytest.fixture
def notebook(monkeypatch):
    return Notebook(monkeypatch)


@pytest.mark.parametrize("form", ["tabs", "non-ascii", "from-import", "star-import"])
@pytest.mark.parametrize("split", [False, True])
def test_notebook(form, split, notebook):
    names = notebook.run(*(FORMS[form].split("\n\n") if split else [FORMS[form]]))
    np.testing.assert_array_equal(names["double"](X), 2 * X)


ROWS = """
    @pv.kernel(warps=1)
    def rows(x: Rows, y: pv.Out[F, N, HALF]):
        for i in pv.grid(N):
            pv.store(y[i], pv.load(x[i].tile(HALF, HALF)) * FACTOR)
"""


@pytest.mark.parametrize("has_history", [True, False])
def test_notebook_keeps_generics_and_minimums(has_history, notebook):
    if not has_history:
        del notebook.names["_ih"]
    rows = notebook.run(
        "import pavo as pv\nimport numpy as np",
        'N = pv.dims("N", min=0)\nD, _ = pv.dims("D", "E", values=(4, 8))[0], 0',
        'F = pv.dtypes("F", pv.f32, pv.f16)\nHALF = D // 2\nRows = pv.In[F, N, D]',
        "FACTOR = np.sqrt(np.float32(9))",
        ROWS,
    )["rows"]
    x = X.reshape(5, 8).astype(np.float16)
    np.testing.assert_array_equal(rows(x), 3 * x[:, 4:])
    assert rows(np.zeros((0, 4), "f")).shape == (0, 2)


def test_notebook_takes_the_values_of_the_moment(notebook):
    *start, helper, kernel = CLEAN.split("\n\n")
    first = notebook.run(*start, helper, kernel)["double"]
    scaled = "@pv.inline\ndef twice(value):\n    return value * BY"
    second = notebook.run("K = 1", "K += 2; BY = K", "K = 100", scaled, kernel)["double"]
    third = notebook.run(helper, kernel)["double"]
    # A helper further down the kernel's own cell is not the one that an earlier cell left.
    fourth = notebook.run(f"{kernel}\n{scaled.replace('BY', 'K')}")["double"]
    for each, factor in [(first, 2), (second, 3), (third, 2), (fourth, 100)]:
        np.testing.assert_array_equal(each(X), factor * X)


def test_notebook_imports_and_fallback(notebook, tmp_path, monkeypatch):
    (tmp_path / "saved_helpers.py").write_text(CLEAN)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "saved_helpers", raising=False)
    kernel = CLEAN.split("\n\n")[-1].replace("twice", "saved_helpers.twice")
    special = kernel.replace("warps=1", "fallback=double").replace("def double", "def even")
    names = notebook.run(
        "import pavo as pv, saved_helpers\nfrom saved_helpers import N, WIDTH",
        kernel,
        special.replace("    for", "    pv.handles(N % 2 == 0)\n    for"),
    )
    with pytest.warns(pv.KernelWarning):
        np.testing.assert_array_equal(names["even"](X[:7]), 2 * X[:7])


def test_notebook_findings_point_into_the_cell(notebook):
    double = notebook.run(*CLEAN.replace("twice(tile)", "thrice(tile)").split("\n\n"))["double"]
    with pytest.raises(pv.InvalidKernelError, match=r"(?s)`thrice` is not defined.*\.py:6:44"):
        double(X)


FACTORY = """
    N = pv.dims("N")
    width = 1
    shift = 100

    @pv.inline
    def shifted(value):
        return value + shift

    def make(width, dtype=pv.f32, act=shifted, weights=(1, 2.5)):
        WARPS = 1 + 1
        D = pv.dims("D", values=(2, 4))

        @pv.inline
        def weighted(value, by=weights[1]):
            return value * by

        @pv.kernel(warps=WARPS)
        def apply(x: pv.In[dtype, N, D], y: pv.Out[dtype, N, D]):
            '''Has a line
    at the margin.'''
            for i in pv.grid(N):
                pv.store(y[i], act(weighted(pv.load(x[i]))) + width)

        return apply
"""


@pytest.mark.parametrize("future", ["", "from __future__ import annotations\n"])
def test_kernel_inside_a_function(future, tmp_path):
    path = write_kernel(tmp_path / "factory.py", FACTORY)
    path.write_text(future + path.read_text())
    make = load(path).make
    kernels = make(7), make(np.int64(8), pv.f16, pv.abs, [0, -1]), make(0, act=lambda v: v * v)
    x = X.reshape(10, 4)
    np.testing.assert_array_equal(kernels[0](x), 2.5 * x + 107)
    np.testing.assert_array_equal(kernels[1](x.astype(np.float16)), x + 8)
    np.testing.assert_array_equal(kernels[2](x), (2.5 * x) ** 2)


def test_kernels_in_a_loop_keep_their_own_values():
    size, kernels = pv.dims("size"), []
    for step in (1, 2):

        @pv.kernel
        def add(x: pv.In[pv.f32, size], y: pv.Out[pv.f32, size]):
            for i in pv.grid(size):
                y[i] = x[i] + step  # noqa: B023

        kernels.append(add)
    assert [kernel(X)[0] for kernel in kernels] == [1, 2]


def test_kernel_under_a_condition(tmp_path):
    head, kernel = CLEAN.split("@pv.kernel")
    path = tmp_path / "double.py"
    path.write_text(head + "if WIDTH:\n" + textwrap.indent("@pv.kernel" + kernel, "  "))
    np.testing.assert_array_equal(load(path).double(X), 2 * X)


def test_a_finding_inside_a_function_has_its_line(tmp_path):
    path = write_kernel(tmp_path / "factory.py", FACTORY.replace("y[i]", "y[i + 1]"))
    with pytest.raises(pv.RefutedError, match=r"factory\.py:24:"):
        load(path).make(1)(X.reshape(10, 4))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("WARPS = 1 + 1", "WARPS = {}", "`WARPS` is a `dict`, which a kernel cannot use"),
        ("value + shift", "value + width", "`width` means two things"),
        ("+ width)", "+ shift)\n\n        shift = 1", "`shift` has no value"),
        ("@pv.kernel", "weights = 0, 0\n        @pv.kernel", "default `weights.1.` of `weighted`"),
    ],
)
def test_what_cannot_be_taken_from_a_function(old, new, message, tmp_path):
    make = load(write_kernel(tmp_path / "factory.py", FACTORY.replace(old, new))).make
    with pytest.raises(pv.InvalidKernelError, match=message):
        make(7)


def test_the_command_says_where_a_kernel_must_be(tmp_path):
    done = pavo("check", write_kernel(tmp_path / "factory.py", FACTORY))
    assert done.returncode == 2 and "top-level" in done.stderr


COPY = """
    M, N, K = pv.dims("M", "N", "K")

    @pv.kernel(warps=1)
    def copy(x: pv.In[pv.DTYPE, M, N, K], y: pv.Out[pv.DTYPE, M, N, K]):
        for i, j, k in pv.grid(M, N, K):
            y[i, j, k] = x[i, j, k]
"""


@pytest.mark.parametrize(
    ("dtype", "stored", "order", "version"),
    [
        ("f32", "<f4", "F", (1, 0)),
        ("f32", ">f4", "C", (2, 0)),
        ("f16", ">f2", "F", (3, 0)),
        ("bf16", ">f4", "F", (1, 0)),
        ("i64", ">i8", "F", (1, 0)),
        ("u8", "u1", "F", (1, 0)),
    ],
)
def test_npy(dtype, stored, order, version, tmp_path):
    path = write_kernel(tmp_path / "copy.py", COPY.replace("DTYPE", dtype))
    x = X.reshape(2, 4, 5).astype(stored, order=order)
    with (tmp_path / "x=1, final.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version)
    files = f"--input=x={file.name}", f"--output=y={tmp_path}/y.npy"
    assert pavo("run", path, "--device=cpu", *files).stderr == ""
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x)


def test_an_npz_is_named(tmp_path):
    np.savez(tmp_path / "x.npz", x=X)
    (tmp_path / "double.py").write_text(CLEAN)
    assert (
        "zip archive" in pavo("run", tmp_path / "double.py", f"--input=x={tmp_path}/x.npz").stderr
    )


MODEL = """class Model(__import__("torch").nn.Module):
    def forward(self, x):
        return x + x
import torch
get_inputs = lambda: [torch.rand(3, 40)]
def get_init_inputs(): return []
"""
MODELS = {
    "bom": (BOM + MODEL).encode(),
    "crlf": MODEL.replace("\n", "\r\n").encode(),
    "cr": MODEL.replace("\n", "\r").encode(),
    "spacing": MODEL.replace("class Model", "class\tModel ").replace("    ", "\t").encode(),
    "comment": f"# To do: import pavo\n{MODEL}import pavonia".encode(),
    "latin-1": f"# coding: latin-1\n# größe\n{MODEL}".encode("latin-1"),
}


@pytest.mark.parametrize("form", MODELS)
def test_a_model_is_told_from_a_kernel(form, tmp_path):
    path = tmp_path / "my model.py"
    path.write_bytes(MODELS[form])
    assert "--dtype" in pavo("optimize", path, "--help").stdout


def test_a_kernel_is_told_from_a_model(tmp_path):
    path = tmp_path / "double.py"
    path.write_text(MODEL + CLEAN.replace("import pavo", "import os, pavo"))
    usage = pavo("optimize", path, "--help").stdout
    assert "--shape" in usage and "--dtype" not in usage


def test_a_saved_model_is_translated(tmp_path):
    pytest.importorskip("torch")
    from pavo._models.model_file import with_new_model

    sources = []
    for saved in (MODEL, BOM + MODEL.replace("\n", "\r\n").rstrip()):
        (tmp_path / "model.py").write_bytes(saved.encode())
        sources.append(with_new_model(tmp_path / "model.py").source)
    assert sources[0] == sources[1]
