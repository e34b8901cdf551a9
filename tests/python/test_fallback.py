"""`@pv.kernel(fallback=...)` and `pv.handles`."""

import json

import numpy as np
import pavo as pv
import pytest
from support import load, pavo, write_kernel

# The two differ in their arithmetic, so that a result shows which ran.
PAIR = """
    N = pv.dims("N")

    @pv.kernel
    def plain(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N], by: pv.f32 = 1.0, B: pv.Const = 32):
        pv.tag(x, lambda i: pv.Tag(i=i))
        pv.ensures(y, lambda i: pv.Tag(i=i))
        for i in pv.grid(pv.cdiv(N, B)):
            pv.store(y.tile(i * B, B), pv.load(x.tile(i * B, B)))

    @pv.kernel(fallback=plain)
    def fast(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N], by: pv.f32 = 1.0, B: pv.Const = 64):
        pv.handles(N % B == 0 and by > 0 and B >= 64)
        pv.ensures(y, lambda n: pv.Tag(i=n))
        pv.tag(x, lambda n: pv.Tag(i=n))
        for block in pv.grid(N // B):
            at = block * B + pv.arange(B)
            pv.store(y[at], 2 * pv.load(x[at]))
"""


def test_each_launch_goes_to_one_of_the_two(device, tmp_path):
    fast = load(write_kernel(tmp_path / "pair.py", PAIR)).fast

    def factor(n, **keywords):
        (value,) = set(device.get(fast(device.put(np.ones(n), "float32"), **keywords)))
        return value

    with pytest.warns(pv.KernelWarning, match="the fallback runs") as warned:
        assert [factor(128), factor(130), factor(128), factor(128, by=-1.0)] == [2, 1, 2, 1]
        assert [factor(128, B=128), factor(128, B=32)] == [2, 1]
    assert len(warned) == 2 and "N=130" in str(warned[0].message)
    with pytest.raises(pv.ArgumentError, match="dtype"):
        fast(device.put(np.ones(128), "float16"))


def test_commands_take_the_pair_as_one_kernel(tmp_path):
    path = write_kernel(tmp_path / "pair.py", PAIR)
    for flag, analysed in [
        ("-DB=64", "fast"),
        ("--kernel=fast", "fast"),
        ("--shape=N=65", "plain"),
        ("-DB=32", "plain"),
    ]:
        report = pavo("check", path, flag).stdout
        assert report.count(": proved") == 2
        assert ("fast (not analysed" in report) == (analysed == "plain")
        assert (
            json.loads(pavo("check", path, flag, "--json").stdout)["kernels"][1]["analysed"]
            == analysed
        )
    done = pavo("run", path, "--shape=N=65", "--device=cpu")
    assert done.stdout.startswith("fast at") and "the fallback runs" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("pv.cdiv(N, B)", "N // B", 1, "coverage"),
        ("N % B == 0 and ", "", 1, "coverage"),
        ("pv.handles", "pv.requires", 2, "a `pv.requires` is new"),
        ("        pv.ensures(y, lambda n: pv.Tag(i=n))\n", "", 2, "is missing"),
        ("1.0, B: pv.Const = 64", "2.0, B: pv.Const = 64", 2, "`by` differs"),
        ("B: pv.Const = 32", "B: pv.Const = 32, C: pv.Const = 1", 2, "`C` is missing"),
        ("(fallback=plain)", "", 2, "pv.handles needs a kernel"),
        ("fallback=plain", "fallback=None", 2, "a kernel above"),
        ("by > 0", "all(i >= 0 for i in range(N))", 2, "cannot read a tensor or use `all`"),
    ],
)
def test_a_fault_in_either_is_a_fault_of_the_pair(old, new, status, message, tmp_path):
    assert PAIR.count(old) == 1
    path = write_kernel(tmp_path / "pair.py", PAIR.replace(old, new))
    done = pavo("check", path, "--kernel=fast")
    assert done.returncode == status and message in done.stdout
    with pytest.raises(pv.Error):
        load(path).fast(np.ones(128, "f"))
