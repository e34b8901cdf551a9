"""Kernels mean what the same text means in Python: each body runs in both, and they must agree."""

import math
import textwrap
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pavo
import pytest
from support import Device, load, write_kernel

# Each assigns `r`, from the item `i`, the dim `N`, the parameter `n`, and a tile `t` of 8 x 16.
BODIES = {
    "floor division": "r = (i - 5) // 3 * 10 + (i - 5) % 3 + (i - 5) // -2 + pv.cdiv(i - 5, -3)",
    "parameters": "r = min(n * N - 3, 7) // 2 + (n % N if n > 2 and N != 3 else -n)",
    "bits of parameters": "r = (n ^ 5) + (1 << n) + (N >> n % 2) + (n | N & 12)",
    "bits": "r = (i << 3 | 5) ^ (~i & 12) + (i - 9 >> 1)",
    "powers": "r = (t * t + 1) ** -2 + (t * t) ** 0.5 + 3 ** (t / 4) + (i - 3) ** 3 + t**0",
    "float division": "r = (t * 8) // 0.75 + (t * 8) % 0.75 + i / 4 + int(i * -0.7)",
    "logic": "r = (i and 7) + (i % 3 or 20) + (100 if 2 < i <= n + 3 else 0) + (not i % 2)",
    "short circuit": "r = 12 // (i - 2) if i != 2 else -1",
    "branches": """
        r, s = 1, 2
        if i % 3 == 0:
            r, s = s, t
        elif i % 3 == 1:
            r = 0.5
        r = r * 10 + s
    """,
    "carried swap": """
        a, b = 0, 1
        for k in range(i, -1, -2):
            a, b = b, a + b * k
        r = a
    """,
    "growing accumulator": """
        r = 0
        for k in range(i):
            for j in range(k % 3):
                r += t * j + 1
    """,
    "closures": """
        steps = [lambda v, by=k: v * 2 + by for k in range(3)]
        r = t
        for step in steps:
            r = step(r)
    """,
    "slices": "r = t[:, 3][:, None] + t[-1] * t[2:3, :] + t.T[4:12, 0:1]",
    "reductions": "r = pv.sum(t, 0) - pv.max(t, -1, keepdims=True) + pv.min(t) + pv.sum(t > 0)",
    "scan": "r = pv.cumsum(t, 1) + pv.cumsum(pv.arange(-3, 5))[:, None]",
    "selection": "r = pv.where((t > 0) & ~(t >= 0.5), pv.sigmoid(t), abs(t)) + max(i, 4)",
}

NUMPY = SimpleNamespace(
    cdiv=lambda a, b: math.ceil(a / b),
    sigmoid=lambda x: 1 / (1 + np.exp(-x)),
    **{name: getattr(np, name) for name in ("sum", "max", "min", "cumsum", "arange", "where")},
)

KERNEL = """
N = pv.dims("N")

@pv.kernel(warps=1)
def kernel(x: pv.In[pv.f32, N, 8, 16], y: pv.Out[pv.f32, N, 8, 16], n: pv.i32):
    pv.requires(0 <= n < 20)
    for i in pv.grid(N):
        t = pv.load(x[i])
{}
        pv.store(y[i], r * 1.0)
"""


@pytest.mark.filterwarnings("ignore::pavo.KernelWarning")
@pytest.mark.parametrize("name", BODIES)
def test_a_kernel_computes_what_python_does(name: str, device: Device, tmp_path: Path) -> None:
    body = textwrap.dedent(BODIES[name])
    source = KERNEL.format(textwrap.indent(body, " " * 8))
    kernel = load(write_kernel(tmp_path / "language.py", source)).kernel
    x = (device.random.integers(-32, 32, (9, 8, 16)) / 32).astype(np.float32)
    got = device.get(kernel(device.put(x, "float32"), n=3))
    for i, t in enumerate(x):
        scope: dict[str, Any] = {"pv": NUMPY, "i": i, "t": t, "N": len(x), "n": 3}
        exec(body, scope)
        np.testing.assert_allclose(got[i], np.broadcast_to(scope["r"], t.shape), 1e-4, 1e-5)


def test_the_top_level_of_a_kernel_file_runs_in_python() -> None:
    heads, group = pavo.dims("H", "G")
    assert repr(2 * heads * group + 1) == "(((2 * H) * G) + 1)"
    assert pavo.In[pavo.bf16, heads, pavo.cdiv(group, 2)] is pavo.In
    assert pavo.Const[64, 128] is pavo.Const
    assert pavo.cdiv(7, 2) == 4
    with pytest.raises(TypeError, match="only inside a kernel"):
        range(heads)
    with pytest.raises(RuntimeError, match="pavo.zeros runs only inside a kernel"):
        pavo.zeros((4,))
