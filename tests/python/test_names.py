"""A user's names, labels and paths stay text in device code, reports, the archive and commands."""

import json
import shutil
import sqlite3
from contextlib import closing
from html.parser import HTMLParser

import numpy as np
import pytest
from support import load, pavo

# Each name means something in CUDA, HIP, PTX, SQL or the solver's language.
RESERVED = """import pavo as pv

blockIdx, NULL = pv.dims("blockIdx", "div")


@pv.kernel
def KERNEL(threadIdx: pv.In[pv.f32, blockIdx, NULL], r1: pv.Out[pv.f32, blockIdx, NULL],
           tensor0: pv.f32 = 2.0, select: pv.i32 = 0, __global__: pv.Const = 32):
    pv.tag(threadIdx, lambda int, é: pv.Tag(char=int, ite=é))
    pv.ensures(r1, lambda int, é: pv.Tag(char=int, ite=é))
    for int, asm in pv.grid(blockIdx, pv.cdiv(NULL, __global__)):
        with pv.role(ROLE, warps=1):
            shared = pv.shared(pv.f32, __global__)
            pv.store(shared, pv.load(threadIdx[int].tile(asm * __global__, __global__)))
            pv.sync()
            pv.print(LABEL, select)
            pv.store(r1[int].tile(asm * __global__, __global__), pv.load(shared) * tensor0)
"""
TEXT = "\"'); DROP TABLE runs; -- */ %s %n {0} ??/ \\ \r\n#error é <script>x</script> $(touch y) \\"
X = np.arange(3, dtype="f").reshape(1, 3)


def reserved(name="float", label=TEXT):
    return (
        RESERVED.replace("KERNEL", name).replace("ROLE", repr(label)).replace("LABEL", repr(label))
    )


@pytest.fixture
def path(tmp_path):
    """The slashes in the text make folders, so that the whole path holds all of it."""
    path = tmp_path / f"{TEXT}.py"
    path.parent.mkdir(parents=True)
    path.write_bytes(reserved().encode())
    return path


@pytest.mark.parametrize("name", ["float", "größe"])
def test_simulator_prints_the_label(name, path, capsys):
    path.write_bytes(reserved(name).encode())
    np.testing.assert_array_equal(getattr(load(path), name)(X, select=7), 2 * X)
    assert capsys.readouterr().out == f"{TEXT} 7\n"


def test_escapes_in_a_label_are_pythons(path, capsys):
    written = r'"\x41\u00e9\101\a" r"\n" ' + '"""b\\\nc"""'
    path.write_bytes(RESERVED.replace("LABEL", written).replace("ROLE", '"r"').encode())
    load(path).KERNEL(X)
    assert capsys.readouterr().out == "AéA\a\\nbc 0\n"


@pytest.mark.parametrize(("target", "stage"), [("sm_90a", "cuda"), ("gfx942", "hip")])
def test_device_code_has_no_names(target, stage, path):
    done = pavo("compile", path, "--target", target, "--emit", stage)
    assert " pavo_float(" in done.stdout
    plain = reserved()
    for word in ("__global__", "threadIdx", "tensor0", "asm", "r1", "select"):
        plain = plain.replace(word, f"my_{word}")
    path.write_bytes(plain.encode())
    assert pavo("compile", path, "--target", target, "--emit", stage).stdout == done.stdout


@pytest.mark.parametrize(("name", "entry"), [("main", "pavo_main"), ("é", "pavo__c3_a9")])
def test_ptx_holds_the_label_as_data(name, entry, path):
    path.write_bytes(reserved(name).encode())
    done = pavo("compile", path, "--emit", "ptx", "--line-info")
    assert f".entry {entry}(" in done.stdout, done.stderr
    pattern = f"{TEXT.replace('%', '%%')} %lld\n".encode()
    assert "{" + ", ".join(map(str, pattern)) in done.stdout


def test_cubin_compiles_with_line_info(path, tmp_path):
    done = pavo("compile", path, "--emit", "cubin", "--line-info", "-o", tmp_path / "out.cubin")
    assert done.returncode == 0, done.stderr
    assert b"pavo_float" in (tmp_path / "out.cubin").read_bytes()


def test_amd_code_compiles_with_line_info(path):
    if not shutil.which("clang-19"):
        pytest.skip("needs clang")
    done = pavo("compile", path, "--target", "gfx942", "--emit", "asm", "--line-info")
    assert "pavo_float:" in done.stdout, done.stderr


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_bytes().decode())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_report_of_a_check(path, tmp_path):
    path.write_bytes(reserved().replace("threadIdx[int]", "threadIdx[0]").encode())
    done = pavo("check", path, "--json", "--html", tmp_path / "page.html")
    (kernel,) = json.loads(done.stdout)["kernels"]
    assert kernel["file"] == str(path) and kernel["findings"][0]["kind"] == "tag-mismatch"
    page = Page(tmp_path / "page.html")
    assert "script" not in page.tags
    assert str(path) in page.text and f"role {TEXT}" in page.text


def test_report_of_a_failed_assertion(path, tmp_path):
    path.write_bytes(reserved().replace("pv.sync()", f"assert False, {TEXT!r}").encode())
    pavo("check", path, "--html", tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert "script" not in page.tags and f"error[type]: {TEXT}" in page.text


def test_optimiser_archive_and_report(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output, archive = path.with_suffix(".fast.py"), path.with_suffix(".db")
    flags = "--shape=blockIdx=2,div=40", "--device=cpu", "--attempts=1", "--workers=1"
    done = pavo("optimize", path, *flags, "-o", output, "--archive", archive)
    assert done.returncode == 0, done.stderr
    assert "float: proved" in pavo("check", output).stdout
    np.testing.assert_array_equal(load(output).float(X), 2 * X)
    with closing(sqlite3.connect(archive)) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (1,)
    assert pavo("report", "--archive", archive, "-o", "page.html").returncode == 0
    page = Page(tmp_path / "page.html")
    assert "script" not in page.tags and repr(TEXT) in page.text
    assert not list(tmp_path.rglob("y"))
