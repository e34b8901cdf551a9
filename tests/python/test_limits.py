"""Past each limit of docs/limits.md comes a quick refusal that names it."""

import resource
import subprocess
import textwrap

import numpy as np
import pytest
from support import KERNELS, PAVO, SCALE, write_kernel

MEMORY = 2 << 30
CPU_SECONDS = 20


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def capped(*arguments):
    command = [PAVO, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=120)


def refusal(*arguments):
    done = capped(*arguments)
    output = done.stdout + done.stderr
    assert done.returncode in (1, 2), output[:500]
    return output.partition("\n")[0]


def kernel_with(folder, body, top=""):
    path = folder / "large.py"
    path.write_text(
        f'import pavo as pv\nN = pv.dims("N")\n{top}\n@pv.kernel(warps=1)\n'
        "def large(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):\n"
        "    for i in pv.grid(N):\n"
        "        v = x[i]\n"
        f"{textwrap.indent(body, ' ' * 8)}\n"
        "        y[i] = v\n"
    )
    return path


def repeated(start, step, times=60000):
    return f"{start}\nfor _ in pv.static_range({times}):\n    {step}"


BODIES = {
    "brackets": ("v = " + "(" * 5000 + "v" + ")" * 5000, "limit is 200 levels"),
    "blocks": ("".join(" " * n + "if v:\n" for n in range(200)) + " " * 200 + "v", "is 100 levels"),
    "signs": ("v = " + "-" * 100_000 + "v", "limit is 150 levels"),
    "elif": ("if v: pass\n" + "elif v: pass\n" * 50_000, "limit is 150 levels"),
    "sum": ("v = v" + " + v" * 100_000, "limit is 200 levels"),
    "attributes": ("v = v" + ".T" * 100_000, "limit is 200 levels"),
    "comparisons": ("v = 1" + " <= 1" * 100_000, "limit is 400 levels"),
    "recursion": ("def f(n):\n    return f(n + 1)\nf(0)", "more than 32 deep"),
    "doubling helper": ("def f(n):\n    return n and f(n - 1) + f(n - 1)\nf(30)", "2000000 steps"),
    "unrolling": (repeated("", "pass", 2**40), "limit is 65536"),
    "nested unrolling": (repeated("", "len(range(60000))"), "2000000 steps"),
    "operations": (repeated("", "v = v * v + v * v + v"), "200000 operations"),
    "long tuple": ("t = (0,) * 2**40", "limit is 65536 values"),
    "doubling tuple": (repeated("t = (0,)", "t = (*t, *t)"), "limit is 65536 values"),
    "tree of tuples": (repeated("t = 0", "t = (t, t)", 60) + "\nt == t", "limit is 65536 values"),
    "deep tuple": (repeated("t = 0", "t = (t,)"), "in 100 levels"),
    "deep defaults": (repeated("f = 0", "f = lambda g=f: g"), "in 100 levels"),
    "growing tuple": (repeated("t = ()", "t = t + (0,)"), "2000000 steps"),
    "exponent": ("n = 10**10**10", "limit is 64"),
    "power": ("n = 10**64", "64 bits"),
    "literal": ("n = " + "9" * 100_000, "64 bits"),
    "shift": ("n = 1 << 10**9", "shifts by"),
    "power of a dim": ("n = ((N**64) ** 64) ** 64", "limit is 20000 terms"),
    "doubling formula": (repeated("n = N", "n = n // 3 + n % 1000003 * N"), "limit is 20000 terms"),
    "deep formula": (repeated("n = N", "n = (n ^ 5) + 1"), "in 200 levels"),
    "doubling index": (
        repeated("j = i", "j = j // 3 + j % 7", 60) + "\nv = x[j]",
        "1000000000 terms",
    ),
    "deep index": (repeated("j = i", "j = (j ^ 5) + 1", 20000) + "\nv = x[j]", "500 levels"),
    "power of an index": ("v = x[((i**64) ** 64) ** 64 % N]", "1000 factors"),
    "tile": ("t = pv.zeros((2**30, 2**30))", "limit is 1048576 elements"),
    "axes": ("t = pv.zeros((1,) * 9)", "in 8 axes"),
    "registers": ("v = pv.sum(pv.load(x.tile(0, 2**20)))", "1024"),
    "buffer": ("b = pv.shared(pv.f32, (2**30, 2**30))", "shared memory"),
}


@pytest.mark.parametrize("case", BODIES)
def test_kernel_body(case, tmp_path):
    body, message = BODIES[case]
    assert message in refusal("check", kernel_with(tmp_path, body))


def test_chain_of_constants(tmp_path):
    top = "c0 = 1\n" + "".join(f"c{n + 1} = c{n}\n" for n in range(50_000))
    assert "limit is 400 levels" in refusal("check", kernel_with(tmp_path, "v += c50000", top))


def test_many_helpers_are_no_trouble(tmp_path):
    top = "".join(f"@pv.inline\ndef f{n}(v):\n    return v\n" for n in range(30_000))
    assert capped("check", kernel_with(tmp_path, "v = f29999(v)", top)).returncode == 0


def test_a_long_hash_is_no_trouble(tmp_path):
    body = repeated("j = i", "j = (j ^ (j >> 3)) * 77 % 2**32", 100) + "\nv = j.to(pv.f32)"
    assert capped("check", kernel_with(tmp_path, body)).returncode == 0


def test_generics(tmp_path):
    top = 'D = pv.dims("D", values=tuple(range(1, 5000)))'
    path = kernel_with(tmp_path, "", top)
    path.write_text(path.read_text().replace("f32, N]", "f32, N, D]"))
    assert "4096 combinations" in refusal("check", path)


@pytest.mark.parametrize(
    ("last", "message"),
    [(500, "limit is 400 levels"), (3, "defined in terms of itself")],
)
def test_chain_of_imports(last, message, tmp_path):
    for n in range(last + 1):
        (tmp_path / f"m{n}.py").write_text(f"from m{(n + 1) % (last + 1)} import c\n")
    assert message in refusal("check", kernel_with(tmp_path, "v += c", "from m0 import c"))


@pytest.mark.parametrize(("files", "padding"), [(1001, 0), (5, 4_000_000)])
def test_all_imports_together(files, padding, tmp_path):
    for n in range(files):
        (tmp_path / f"m{n}.py").write_text("c = 1  #" + " " * padding)
    top = "".join(f"import m{n}\n" for n in range(files))
    body = "".join(f"v += m{n}.c\n" for n in range(files))
    assert "limit of 1000 files or 16 MiB" in refusal("check", kernel_with(tmp_path, body, top))


@pytest.mark.parametrize("command", ["check", "compile", "run", "optimize"])
def test_endless_kernel_file(command, tmp_path):
    output = ["-o", tmp_path / "fast.py"] if command == "optimize" else []
    assert "larger than 4 MiB" in refusal(command, "/dev/zero", *output)


def test_the_densest_file_that_is_allowed(tmp_path):
    path = kernel_with(tmp_path, "t = " + "0," * 2_090_000)
    assert "limit is" in refusal("check", path)


@pytest.fixture
def scale(tmp_path):
    return write_kernel(tmp_path / "scale.py", SCALE)


def test_endless_or_huge_input(scale, tmp_path):
    assert "longer than 256 MiB" in refusal("run", scale, "--input=x=/dev/zero")
    with (tmp_path / "x.npy").open("wb") as sparse:
        sparse.truncate(MEMORY)
    assert f"limit is {MEMORY // 2}" in refusal("run", scale, f"--input=x={sparse.name}")


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((2**30,), "cut short"),
        ((2**62,), "limit of 2^48 bytes"),
        ((2**70,), "shape is unreadable"),
        ((-4,), "shape is unreadable"),
        ((1,) * 100, "must have rank 1"),
        ((3,), "4 bytes more than its shape"),
    ],
)
def test_npy_with_a_false_shape(shape, message, scale, tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(bytes(16))
    assert message in refusal("run", scale, f"--input=x={file.name}")


def test_npy_with_a_false_header_length(scale, tmp_path):
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\2\0\xff\xff\xff\xff{")
    assert "cut short" in refusal("run", scale, f"--input=x={tmp_path}/x.npy")


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (f"M={2**31},N=1,K=1", "2147483647"),
        (f"M={2**31 - 1},N={2**31 - 1},K=1", "2^48"),
        ("M=100000,N=100000,K=64", f"limit is {MEMORY // 2}"),
        ("M=12000,N=12000,K=12000", f"limit is {MEMORY // 2}"),  # Each tensor alone would fit.
    ],
)
def test_run_at_a_huge_shape(shape, message):
    assert message in refusal("run", KERNELS / "matmul.py", "--device=cpu", "--shape", shape)


def test_check_at_a_huge_shape(scale):
    assert capped("check", scale, "--shape", f"N={2**31 - 1}").returncode == 0
    assert "2147483647" in refusal("check", scale, "--shape", f"N={2**31}")
    assert "64" in refusal("check", scale, "--shape", f"N={2**64}")


def test_counterexample_at_a_huge_shape(tmp_path):
    path = kernel_with(tmp_path, "v = x[i + 1]")
    assert "error[bounds]" in refusal("check", path, "--shape", f"N={2**31 - 1}")


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("for k in range(2**40):\n    v += v", 1),
        ("for k in range(2**16):\n    for m in range(2**30):\n        v += v", 1),
        ("for k in range(2**16):\n    v += v", 2**22),
    ],
)
def test_long_simulation(body, size, tmp_path):
    path = kernel_with(tmp_path, body)
    assert "limit is 1e+11" in refusal("run", path, "--device=cpu", f"--shape=N={size}")


def test_simulation_of_many_items(tmp_path):
    path = kernel_with(tmp_path, "")
    wide = "for i, j in pv.grid(N, 2**30, persistent=True):\n        if j > 0: continue"
    path.write_text(path.read_text().replace("for i in pv.grid(N):", wide))
    assert "limit is 67108864" in refusal("run", path, "--device=cpu", "--shape=N=1")
