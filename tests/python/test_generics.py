"""One source for many dtypes and sizes: `pv.dtypes`, dims with values, and optional tensors."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pavo as pv
import pytest
from support import Device, assert_close, load, pavo, write_kernel

AFFINE = """
    N = pv.dims("N")
    D = pv.dims("D", values=(32, 64))
    F = pv.dtypes("F", pv.f16, pv.f32)
    W = pv.dtypes("W", pv.f16, pv.f32)

    @pv.kernel(warps=1)
    def affine(
        x: pv.In[F, N, 2 * D],
        y: pv.Out[F, N, 2 * D],
        bias: pv.In[W, 2 * D] | None = None,
        last: pv.Out[pv.f32, N] | None = None,
        BY: pv.Const[2, 3] = 2 if D == 32 else 3,
    ):
        for i in pv.grid(N):
            row = pv.load(x[i]).to(pv.f32) * BY
            if bias is not None:
                row += pv.load(bias)
            pv.store(y[i], row.to(y.dtype))
            if last is not None:
                last[i] = row[x.shape[1] - 1]
"""


def affine_file(folder: Path, old: str = "", new: str = "") -> Path:
    assert old in AFFINE
    return write_kernel(folder / "affine.py", AFFINE.replace(old, new, 1))


def verdicts(*arguments: object) -> dict[str, str]:
    report = json.loads(pavo("check", "--json", *arguments).stdout)
    return {each["instance"]: each["verdict"] for each in report["kernels"]}


def test_the_arguments_choose_the_instance(device: Device, tmp_path: Path) -> None:
    affine = load(affine_file(tmp_path)).affine
    for dtype, width, factor in ("float16", 64, 2), ("float32", 128, 3), ("float16", 128, 3):
        x, bias = device.normal((3, width), dtype), device.normal((1, width), "float32")[0]
        y = affine(x)
        assert y.dtype == x.dtype
        assert_close(device.get(y), device.get(x) * factor, 2e-3)
        last = device.put(np.zeros(3), "float32")
        expected = device.get(x) * 5 + device.get(bias)
        assert_close(device.get(affine(x, None, bias, last, BY=5)), expected, 2e-3)
        assert_close(device.get(last), expected[:, -1], 1e-6)


def test_an_optional_output_without_a_default_is_allocated_unless_it_is_none(
    tmp_path: Path,
) -> None:
    old = "bias: pv.In[W, 2 * D] | None = None,\n        last: pv.Out[pv.f32, N] | None = None"
    affine = load(affine_file(tmp_path, old, old.replace(" = None", ""))).affine
    x = np.ones((2, 64), np.float32)
    assert [each.shape for each in affine(x, bias=None)] == [(2, 64), (2,)]
    assert affine(x, None, None, None).shape == (2, 64)
    with pytest.raises(pv.ArgumentError, match="needs the argument `bias`"):
        affine(x)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": ("i4", 2, 64)}, "`x` must have dtype f16 or f32, but has i32"),
        ({"x": ("f2", 2, 96)}, "axis 1 of `x` must have extent 64 or 128, but has 96"),
        ({"x": ("f2", 64)}, "`x` must have rank 2"),
        ({"x": ("f2", 2, 64), "y": ("f4", 2, 64)}, "`y` must have dtype f16, but has f32"),
        ({"x": ("f2", 2, 64), "bias": ("f4", 128)}, "of `bias` must have extent 64, but has 128"),
    ],
)
def test_a_call_that_fits_no_instance_is_refused(shapes: Any, message: str, tmp_path: Path) -> None:
    arguments = {name: np.zeros(shape, dtype) for name, (dtype, *shape) in shapes.items()}
    with pytest.raises(pv.ArgumentError, match=message):
        load(affine_file(tmp_path)).affine(**arguments)


def test_an_output_that_decides_a_generic_must_be_passed(tmp_path: Path) -> None:
    affine = load(affine_file(tmp_path, "pv.Out[F,", "pv.Out[W,")).affine
    x, y = np.ones((2, 64), np.float32), np.zeros((2, 64), np.float16)
    with pytest.raises(pv.ArgumentError, match="fit both .*W=f16.* and .*W=f32"):
        affine(x)
    affine(x, y)
    assert (y == 2).all()


def test_check_covers_every_instance_that_is_not_pinned(tmp_path: Path) -> None:
    path = affine_file(tmp_path, "pv.load(bias)", "pv.load(bias[pv.arange(2 * D) + D // 64])")
    found = verdicts(path)
    assert len(found) == 2 * 2 * 3 * 2  # Without a bias, W makes no difference.
    for instance, verdict in found.items():
        assert (verdict == "refuted") == ("D=64" in instance and "bias=Tensor" in instance)
    assert pavo("check", path).returncode == 1
    pinned = verdicts(path, "-D", "F=f32,bias=None,last=Tensor", "--shape", "D=64")
    assert pinned == {"F=f32 D=64 bias=None last=Tensor": "proved"}


def test_the_other_commands_take_the_first_instance_that_agrees(tmp_path: Path) -> None:
    path = affine_file(tmp_path)
    result = pavo("run", path, "--device", "cpu", "-D", "bias=None", "--shape", "N=2,D=64")
    assert "affine[F=f16 D=64 bias=None last=Tensor] at N=2" in result.stdout
    assert "y: f16[2, 128]" in result.stdout
    tile = pavo("compile", path, "--emit", "tile", "-D", "F=f32,W=f32").stdout
    assert "f32" in tile and "f16" not in tile
    options = ["--device", "cpu", "-D", "F=f32,D=64", "--shape", "N=2", "-o", tmp_path / "best.py"]
    result = pavo("optimize", path, *options)
    assert result.returncode == 0 and "affine[F=f32 D=64" in result.stdout


@pytest.mark.parametrize(
    ("old", "new", "define", "message"),
    [
        ("", "", "F=bf16", "`F` cannot be bf16"),
        ("", "", "bias=1", "its values are Tensor, None"),
        ("", "", "BY=f16", "`BY` is a pv.Const, but is given f16"),
        (".to(pv.f32)", ".to(W)", "bias=None", "cannot work out `W` from the tensors"),
        ("(32, 64)", "(32, 32)", "BY=2", "at least one value, and each only once"),
        ("(32, 64)", "(32, 0)", "BY=2", "must hold positive constants"),
        ('"F", pv.f16', '"F", 16', "BY=2", "takes a name and then dtypes"),
        ('"W", pv.f16,', '"F",', "BY=2", "`F` is declared twice"),
        ('"W"', '"BY"', "D=32", "both a parameter and a generic"),
        ("2 * D] | None = None", "2 * D] = None", "BY=2", "only an optional tensor"),
        ("pv.Const[2, 3]", "pv.i32 | None", "D=32", "makes a tensor optional"),
    ],
)
def test_a_faulty_generic_is_named(
    old: str, new: str, define: str, message: str, tmp_path: Path
) -> None:
    result = pavo("check", affine_file(tmp_path, old, new), "-D", define)
    assert result.returncode == 2
    assert message in result.stdout + result.stderr


def test_kernel_files_import_from_their_own_package(tmp_path: Path) -> None:
    folder = tmp_path / "library" / "kernels"
    folder.mkdir(parents=True)
    for package in folder, folder.parent:
        (package / "__init__.py").touch()
    write_kernel(folder / "types.py", 'F = pv.dtypes("F", pv.f16, pv.f32)')
    write_kernel(folder.parent / "sizes.py", "WIDTH = 32")
    source = """
        from library.kernels.types import F
        from . import types
        from ..sizes import WIDTH

        @pv.kernel(warps=1)
        def copy(x: pv.In[F, WIDTH], y: pv.Out[types.F, WIDTH]):
            for _ in pv.grid(1):
                pv.store(y, pv.load(x))
    """
    path = write_kernel(folder / "copy.py", source)
    assert verdicts(path) == {"F=f16": "proved", "F=f32": "proved"}
