"""The `pavo` command, as its users run it."""

import ast
import contextlib
import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support import (
    KERNELS,
    PAVO,
    ROOT,
    SPILLING,
    assert_close,
    pavo,
    torch_with_gpu,
    write_kernel,
    wrong_matmul,
)

SOFTMAX, MATMUL, GEMM = (KERNELS / f"{name}.py" for name in ("softmax", "matmul", "gemm_hopper"))
SAMPLES = sorted(path.stem for path in KERNELS.glob("*.py"))


@pytest.fixture(params=["cpu", "cuda"])
def on_device(request: pytest.FixtureRequest) -> str:
    if request.param == "cuda" and torch_with_gpu().cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    return f"--device={request.param}"


def check(*arguments: object) -> tuple[int, Any]:
    done = pavo("check", "--json", *arguments)
    return done.returncode, json.loads(done.stdout)


def test_check_proves() -> None:
    status, report = check(GEMM)
    (kernel,) = report["kernels"]
    assert (status, report["version"], report["verdict"]) == (0, 1, "proved")
    by_kind = kernel["obligations_by_kind"]
    assert all(by_kind[kind]["proved"] > 0 for kind in ("tag-mismatch", "bounds", "deadlock"))
    assert kernel["obligations"]["proved"] == sum(tally["proved"] for tally in by_kind.values())


@pytest.mark.parametrize("manifest", ["cases.toml", "variants.toml"])
def test_check_gives_every_case_its_verdict(manifest: str) -> None:
    pytest.importorskip("tomllib")
    cases = ROOT / "tests" / "cases"
    command = [sys.executable, str(cases / "run.py"), str(cases / manifest), "--pavo", str(PAVO)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_check_refutes_and_the_worst_verdict_counts(tmp_path: Path) -> None:
    wrong = wrong_matmul(tmp_path)
    status, report = check(SOFTMAX, wrong)
    assert (status, [kernel["verdict"] for kernel in report["kernels"]]) == (
        1,
        ["proved", "refuted"],
    )
    finding = report["kernels"][1]["findings"][0]
    assert (finding["kind"], finding["file"], finding["line"]) == ("tag-mismatch", str(wrong), 27)
    assert (finding["shape"], finding["replayed"]) == ({"M": 1, "N": 1, "K": 33}, True)
    assert "smallest case: M=1 N=1 K=33" in pavo("check", wrong).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "cannot read `missing.py`"),
        ([__file__], "has no kernel"),
        ([SOFTMAX, "--kernel", "other"], "no kernel `other`"),
        ([SOFTMAX, "-D", "BLOK=8"], "no `pv.Const` `BLOK`"),
        ([SOFTMAX, "-D", "BLOCK=big"], "needs a 64-bit integer for `BLOCK`"),
        ([SOFTMAX, "--shape", "M=1,K=2"], "no dim `K`"),
        ([SOFTMAX, "--shape", "M=0"], "`M` must be from 1"),
        ([SOFTMAX, "--shape", "M=1,M=2"], "gives `M` twice"),
        ([SOFTMAX, "--target", "sm_10"], "no target `sm_10`"),
        ([SOFTMAX, "--frobnicate"], "--frobnicate"),
        ([GEMM, "-D", "STAGES=6"], "shared memory"),
    ],
)
def test_check_calls_bad_input_invalid(arguments: list[object], message: str) -> None:
    status, report = check(*arguments)
    (finding,) = [f for part in (report, *report["kernels"]) for f in part["findings"]]
    assert (status, report["verdict"]) == (2, "invalid")
    assert message in finding["message"]


@pytest.mark.parametrize("stage", ["tile", "thread", "cuda", "ptx"])
def test_compile_prints_text_that_names_no_file(stage: str, tmp_path: Path) -> None:
    text = pavo("compile", SOFTMAX, "--emit", stage).stdout
    assert "softmax" in text and "softmax.py" not in text
    assert pavo("compile", SOFTMAX, "--emit", stage, "-o", tmp_path / "out").stdout == ""
    assert (tmp_path / "out").read_text() == text


def test_compile_writes_a_cubin_and_line_information(tmp_path: Path) -> None:
    assert pavo("compile", SOFTMAX, "--emit", "cubin").returncode == 2
    pavo("compile", SOFTMAX, "--emit", "cubin", "--line-info", "-o", tmp_path / "softmax.cubin")
    cubin = (tmp_path / "softmax.cubin").read_bytes()
    assert cubin.startswith(b"\x7fELF") and b"softmax.py" in cubin


def test_compile_refuses_a_refuted_kernel_and_keeps_the_old_file(tmp_path: Path) -> None:
    wrong, output = wrong_matmul(tmp_path), tmp_path / "out.ptx"
    output.write_text("old")
    done = pavo("compile", wrong, "--emit", "ptx", "-o", output)
    assert (done.returncode, output.read_text()) == (1, "old")
    assert "tag-mismatch" in done.stderr
    assert sorted(tmp_path.iterdir()) == [wrong, output]
    assert "overwrite the source" in pavo("compile", wrong, "-o", wrong).stderr


class WithoutInvariants(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.stmt | None:
        ghosts = ("pv.tag(", "pv.assert_tags(", "pv.ensures(")
        return None if ast.unparse(node).startswith(ghosts) else node


@pytest.mark.parametrize("name", SAMPLES)
def test_deleting_the_invariants_gives_identical_ptx(name: str, tmp_path: Path) -> None:
    original, bare = KERNELS / f"{name}.py", tmp_path / "bare.py"
    bare.write_text(ast.unparse(WithoutInvariants().visit(ast.parse(original.read_text()))))
    assert "pv.Tag" not in bare.read_text()
    with_them, without = (pavo("compile", path, "--emit", "ptx") for path in (original, bare))
    assert ".entry" in with_them.stdout and with_them.stderr == ""
    assert with_them.stdout == without.stdout


def test_spills_are_reported_even_from_the_cache(tmp_path: Path) -> None:
    path = write_kernel(tmp_path / "crowded.py", SPILLING)
    first, second = (pavo("compile", path, "--emit", "ptx") for _ in range(2))
    assert first.returncode == 0 and "spill" in first.stderr
    assert second.stderr == first.stderr


def test_run_pads_rows_and_saves_what_it_drew(on_device: str, tmp_path: Path) -> None:
    outputs = [f"--output={name}={tmp_path / name}.npy" for name in "abc"]
    done = pavo("run", GEMM, on_device, "--shape", "M=3,N=9,K=65", *outputs)
    assert "c: bf16[3, 9]" in done.stdout
    a, b, c = (np.load(tmp_path / f"{name}.npy") for name in "abc")
    assert 0.8 < a.std() < 1.2
    assert_close(c, a @ b.T, 2**-7)


def test_run_is_seeded() -> None:
    runs = [pavo("run", SOFTMAX, "--shape=M=2,N=5", f"--seed={seed}").stdout for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_run_reads_npy_files(on_device: str, order: Any, dtype: str, tmp_path: Path) -> None:
    x = np.arange(6).reshape(2, 3).astype(dtype, order=order)
    np.save(tmp_path / "x.npy", x)
    files = f"--input=x={tmp_path}/x.npy", f"--output=y={tmp_path}/y.npy"
    assert pavo("run", KERNELS / "transpose.py", on_device, *files).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x.T)


def test_run_draws_indices_that_meet_requires(on_device: str, tmp_path: Path) -> None:
    outputs = [f"--output={name}={tmp_path / name}.npy" for name in ("token", "expert")]
    shape = "--shape=T=9,E=3,N=8,K=8,BLOCKS=12"
    assert pavo("run", KERNELS / "expert_matmul.py", on_device, shape, *outputs).returncode == 0
    assert set(range(9)) <= set(np.load(tmp_path / "token.npy")) <= set(range(-1, 9))
    assert set(np.load(tmp_path / "expert.npy")) == {0, 1, 2}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--shape=M=2"], "do not determine dim `N`"),
        (["--shape=M=2,N=2000"], "requires `N <= BLOCK`"),
        (["--shape=M=2000000000,N=1000"], "memory"),
        (["--input=x=double.npy"], "must have dtype f32, but has float64"),
        (["--input=x=row.npy"], "must have rank 2"),
        (["--input=x=short.npy"], "cut short by 4 bytes"),
        (["--input=x=good.npy", "--shape=M=3"], "axis 0 of `x` must have extent M = 3"),
        (["--input=x=absent.npy"], "cannot read `absent.npy`"),
        (["--input=z=good.npy"], "no such tensor"),
        (["--input=y=good.npy"], "`y` is an output"),
        (["--input=x=good.npy", "--output=x=absent/x.npy"], "cannot write `absent/x.npy`"),
        (["--input=x=good.npy", "--scalar=s=1"], "no scalar `s`"),
        (["--input=x=good.npy", "--device=tpu"], "no device `tpu`"),
    ],
)
def test_run_refuses_and_writes_nothing(
    flags: list[str], message: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    np.save("good.npy", np.zeros((2, 2), "f"))
    np.save("double.npy", np.zeros((2, 2)))
    np.save("row.npy", np.zeros(2, "f"))
    Path("short.npy").write_bytes(Path("good.npy").read_bytes()[:-4])
    done = pavo("run", SOFTMAX, "--output=y=y.npy", *flags)
    assert (done.returncode, done.stderr.count("error["), len(os.listdir())) == (2, 1, 4)
    assert message in done.stderr


def test_missing_driver() -> None:
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("there is a driver")
    for command in ["run", "--device=cuda"], ["bench"]:
        done = pavo(*command, SOFTMAX, "--shape=M=1,N=1")
        assert (done.returncode, done.stdout) == (2, "")
        assert "NVIDIA driver" in done.stderr


def test_bench() -> None:
    torch_with_gpu()
    assert " GB/s" in pavo("bench", SOFTMAX, "--shape=M=4096,N=1024").stdout


def test_doctor() -> None:
    done = pavo("doctor")
    assert done.returncode == 0
    assert "a sample kernel was proved" in done.stdout and "libnvrtc" in done.stdout


def test_cache_serves_many_writers_and_survives_damage(tmp_path: Path) -> None:
    cache = tmp_path / "cache"
    command = [str(PAVO), "compile", str(KERNELS / "softmax.py"), "--emit", "ptx"]
    variables = os.environ | {"PAVO_CACHE_DIR": str(cache)}
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) for _ in range(4)]
    (ptx,) = {writer.communicate()[0] for writer in writers}
    entries = {entry: entry.stat().st_ino for entry in cache.glob("[!.]*")}
    assert b".entry" in ptx and len(entries) == 2

    assert subprocess.check_output(command, env=variables) == ptx
    assert {entry: entry.stat().st_ino for entry in cache.glob("[!.]*")} == entries, (
        "compiled again"
    )
    for entry in entries:
        entry.write_bytes(entry.read_bytes().replace(b".entry", b".wrong")[:-1] + b"?")
    assert subprocess.check_output(command, env=variables) == ptx
    unusable = {"PAVO_CACHE_DIR": str(next(iter(entries)) / "below a file")}
    assert subprocess.check_output(command, env=variables | unusable) == ptx


def test_a_proof_for_one_shape_says_so():
    path = KERNELS / "transpose.py"
    assert "\n  only for M=2 N=3\n" in pavo("check", path, "--shape", "M=2,N=3").stdout
    assert "only for" not in pavo("check", path).stdout
