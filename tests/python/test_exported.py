"""`pavo export`: its files are linked into C and C++ programs, and run."""

import ctypes
import os
import subprocess

import numpy as np
import pytest
from mock_driver import driver_headers
from support import KERNELS, ROOT, load, pavo, torch_with_gpu, write_kernel, wrong_matmul

EXAMPLE = ROOT / "examples" / "export"
PROGRAM = ROOT / "examples" / "programs" / "group_means.py"
STRICT = "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-missing-field-initializers"

# Its names are C's keywords, and its requirement would end a comment.
ROWS = """
    N = pv.dims("N")

    @pv.kernel(warps=1)
    def plain(float: pv.In[pv.f32, N, 64], größe: pv.Out[pv.f32, N, 64], int: pv.i32, by: pv.f32):
        pv.requires(int >= 0  # */ \\
        )
        for i in pv.grid(N):
            pv.store(größe[i], pv.load(float[i]) * by + int)

    @pv.kernel(warps=2, fallback=plain)
    def rows(float: pv.In[pv.f32, N, 64], größe: pv.Out[pv.f32, N, 64], int: pv.i32, by: pv.f32):
        pv.requires(int >= 0)
        pv.handles(N >= 8)
        for i in pv.grid(N):
            pv.store(größe[i], pv.load(float[i]) * by + int)
"""

CALLER = r"""
#include <stdio.h>
#include "rows.h"
#include "means.h"

static struct PavoTensor at(long place, int64_t rows, int64_t columns) {
  struct PavoTensor tensor = {(void*)(place << 32), 2, {rows, columns}};
  return tensor;
}
static void say(const char* error) { printf("%s\n===\n", error ? error : "queued"); }

int main(void) {
  struct PavoLaunch launch = {1, (void*)7};
  struct PavoTensor reversed = at(1, 9, 64);
  say(pavo_rows(at(1, 9, 64), at(2, 9, 64), 3, 0.5, &launch));
  say(pavo_rows(at(1, 5, 64), at(2, 5, 64), 3, 0.5, 0));
  say(pavo_rows(at(1, 9, 64), at(2, 8, 64), 3, 0.5, 0));
  say(pavo_rows(at(1, 9, 64), at(1, 9, 64), 3, 0.5, 0));
  say(pavo_rows(at(1, 9, 64), at(2, 9, 64), -1, 0.5, 0));
  say(pavo_rows(at(1, 9, 64), at(2, 9, 64), 1ll << 40, 0.5, 0));
  reversed.strides[1] = -1;
  say(pavo_rows(reversed, at(2, 9, 64), 3, 0.5, 0));
  reversed.rank = 99;
  say(pavo_rows(reversed, at(2, 9, 64), 3, 0.5, 0));
  say(pavo_group_means(at(1, 100, 32), at(2, 100, 1), at(3, 5, 32), &launch));
  launch.scratch = (void*)(4l << 32);
  launch.scratch_bytes = launch.scratch_needed;
  say(pavo_group_means(at(1, 100, 32), at(2, 100, 1), at(3, 5, 32), &launch));
  return 0;
}
"""


def export(path, output, *flags):
    done = pavo("export", path, "-o", output, *flags)
    assert done.returncode == 0, done.stderr
    return output.with_suffix(".o")


def run(*command, **environment):
    variables = os.environ | environment
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, env=variables)


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    (folder / "caller.c").write_text(CALLER)
    rows = export(write_kernel(folder / "k.py", ROWS), folder / "rows", "--kernel", "rows")
    files = folder / "caller.c", rows, export(PROGRAM, folder / "means")
    succeed("cc", "-std=c99", *STRICT, *files, "-lstdc++", "-lm", "-ldl", "-o", folder / "caller")
    return folder / "caller"


def test_a_c_program_gets_every_guard(caller, driver):
    said = run(caller, **driver.environment).stdout.split("\n===\n")
    expected = (
        "queued",
        "queued",
        "axis 0 of `größe` must have extent N = 9",
        "must not overlap `float`",
        "requires `int >= 0",
        "`int` must fit i32",
        "must have stride 1",
        "must have rank 2",
        "bytes of scratch, but was given 0",
        "queued",
        "",
    )
    for message, part in zip(said, expected, strict=True):
        assert part in message
    fast, fallback, *program = driver.calls("launch")
    assert (fast["threads"], fast["stream"], fast["context"]) == (64, 7, 11)
    assert (fallback["threads"], fallback["stream"], fallback["context"]) == (32, 0, 10)
    assert len(program) > 2


def test_a_header_does_not_link_to_a_namesake(caller, tmp_path):
    folder = caller.parent
    other = export(folder / "k.py", tmp_path / "rows", "--kernel=plain", "--name=pavo_rows")
    files = folder / "caller.c", other, folder / "means.o"
    done = run("cc", *files, "-lstdc++", "-lm", "-ldl", "-o", tmp_path / "caller")
    assert done.returncode != 0 and "pavo_rows_" in done.stderr


def test_another_chip_is_named(caller, driver):
    driver.log.touch()
    done = run(caller, **driver.environment, MOCK_CUDA_CHIP="80")
    assert "code for sm_90a does not run on Mock GPU" in done.stdout
    assert not driver.calls("launch")


def test_only_what_is_proved_is_exported(tmp_path):
    output = tmp_path / "out" / "kernel"
    output.parent.mkdir()
    undecided = ROOT / "tests" / "verdicts" / "condition_at_one_shape.py"
    for path in (wrong_matmul(tmp_path), undecided):
        assert pavo("export", path, "-o", output).returncode == pavo("check", path).returncode != 0
    assert "not a name" in pavo("export", PROGRAM, "-o", output, "--name", "a b").stderr
    assert "keyword" in pavo("export", PROGRAM, "-o", output, "--name", "int").stderr
    assert "is a folder" in pavo("export", PROGRAM, "-o", f"{output.parent}/").stderr
    assert not list(output.parent.iterdir())


def test_the_installed_package_builds_the_example(tmp_path, driver, mock_folder):
    build = ROOT / "build" / "release"
    if not build.exists():
        pytest.skip("needs the tree that `make build` leaves")
    succeed("cmake", "--install", build, "--component", "native", "--prefix", tmp_path / "usr")
    assert str(tmp_path) in run("ldd", tmp_path / "usr/bin/pavo").stdout
    settings = (
        f"-DCMAKE_PREFIX_PATH={tmp_path / 'usr'}",
        f"-DDRIVER_HEADERS={driver_headers()}",
        f"-DDRIVER={mock_folder / 'libcuda.so.1'}",
    )
    succeed("cmake", "-S", EXAMPLE, "-B", tmp_path / "example", *settings)
    succeed("cmake", "--build", tmp_path / "example")
    done = run(tmp_path / "example" / "multiply", **driver.environment)
    assert "axis 0 of `c` must have extent" in done.stdout
    assert len(driver.calls("launch")) == 1

    (tmp_path / "main.c").write_text(
        '#include "t.h"\nint main(void) { struct PavoTensor x = {0}; return !t(x, x, 0); }'
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(P C)\nfind_package(Pavo REQUIRED)\n"
        f"pavo_export(t {KERNELS}/transpose.py --name t)\n"
        "add_executable(main main.c)\ntarget_link_libraries(main t)\n"
    )
    succeed("cmake", "-S", tmp_path, "-B", tmp_path / "c", settings[0])
    succeed("cmake", "--build", tmp_path / "c")
    succeed(tmp_path / "c" / "main")


def test_the_example_is_right_on_a_gpu(tmp_path):
    if torch_with_gpu().cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    gemm = export(KERNELS / "gemm_hopper.py", tmp_path / "gemm", "--name", "gemm")
    flags = "-std=c++20", f"-I{tmp_path}", f"-I{driver_headers()}", "-L/usr/local/cuda/lib64/stubs"
    succeed("c++", *flags, EXAMPLE / "multiply.cpp", gemm, "-lcuda", "-o", tmp_path / "multiply")
    done = run(tmp_path / "multiply")
    assert done.returncode == 0 and "\n0 of 79200 elements are wrong" in done.stdout, done.stderr


def test_a_program_gives_what_python_gets_on_a_gpu(tmp_path):
    torch = torch_with_gpu()
    (tmp_path / "call.cpp").write_text(
        '#include "means.h"\nextern "C" const char* call(void* x, void* l, void* y, void* s) {\n'
        "  PavoLaunch launch{0, nullptr, s, 1 << 20};\n"
        "  return pavo_group_means({x, 2, {999, 32}}, {l, 2, {999, 1}}, {y, 2, {7, 32}}, &launch);}"
    )
    files = tmp_path / "call.cpp", export(PROGRAM, tmp_path / "means", "--target", "sm_80")
    succeed("c++", "-shared", "-fPIC", *files, "-o", tmp_path / "call.so")
    call = ctypes.CDLL(str(tmp_path / "call.so")).call
    call.argtypes, call.restype = [ctypes.c_void_p] * 4, ctypes.c_char_p
    x, labels = torch.randn(999, 32).cuda(), torch.randint(7, (999, 1)).int().cuda()
    ours, wanted, scratch = (x.new_empty(shape) for shape in ((7, 32), (7, 32), (1 << 18,)))
    assert call(*(each.data_ptr() for each in (x, labels, ours, scratch))) is None
    load(PROGRAM).group_means(x, labels, wanted)
    np.testing.assert_allclose(ours.cpu(), wanted.cpu(), atol=1e-6)
