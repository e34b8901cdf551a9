"""The episodes that the sandboxes play: what a coding agent might run, drawn from a seed.

Every step checks its own result, so a page that came back wrong would show.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

PAUSE_SECONDS = (2.0, 10.0)

# The standard library, and packages that come with PyTorch.
_MODULES = """
    argparse asyncio concurrent.futures configparser csv dataclasses decimal email.mime.multipart
    fractions http.server logging.handlers mailbox multiprocessing.pool pdb plistlib pydoc sqlite3
    statistics tarfile unittest.mock urllib.request uuid xml.dom.minidom xmlrpc.client zipfile
    zoneinfo numpy.fft numpy.ma numpy.polynomial numpy.random numpy.testing fsspec jinja2 mpmath
    networkx sympy torch.fx.passes torch.utils.benchmark torch.utils.checkpoint
""".split()

_PROGRAMS = (
    (
        """
def solve(items):
    if len(items) < 2:
        return items
    left, right = solve(items[::2]), solve(items[1::2])
    merged = []
    while left and right:
        merged.append((left if left[-1] > right[-1] else right).pop())
    return left + right + merged[::-1]
""",
        "items = [rng.random() for _ in range(size)]; assert solve(items[:]) == sorted(items)",
    ),
    (
        """
import json
def solve(records):
    return json.loads(json.dumps(records, indent=1))
""",
        "rows = [{'id': n, 'name': hex(rng.getrandbits(40))} for n in range(size)]; "
        "assert solve(rows) == rows",
    ),
    (
        """
import difflib
def solve(old, new):
    return list(difflib.ndiff(old, new))
""",
        "import difflib; old = [str(rng.random()) for _ in range(size // 5)]; "
        "assert list(difflib.restore(solve(old, old[::2]), 2)) == old[::2]",
    ),
    (
        """
import ast
def solve(source):
    return ast.unparse(ast.parse(source))
""",
        "text = '\\n'.join(f'x{n} = f({rng.randrange(99)}) + y' for n in range(size // 8)); "
        "assert solve(text) == text",
    ),
    (
        """
import sqlite3
def solve(values):
    base = sqlite3.connect(':memory:')
    base.execute('create table t (v)')
    base.executemany('insert into t values (?)', [(v,) for v in values])
    return base.execute('select count(distinct v) from t').fetchone()[0]
""",
        "values = [rng.randrange(size) for _ in range(size)]; "
        "assert solve(values) == len(set(values))",
    ),
)

_MATMUL = """
import pavo as pv
M, N, K = pv.dims("M", "N", "K")

@pv.kernel(warps=4)
def matmul(a: pv.In[pv.bf16, M, K], b: pv.In[pv.bf16, N, K], c: pv.Out[pv.f32, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])
    for i, j in pv.grid(pv.cdiv(M, {tile}), pv.cdiv(N, 64)):
        acc = pv.zeros(({tile}, 64), pv.f32)
        for k in range(0, K, {depth}):
            x = pv.load(a.tile((i * {tile}, k), ({tile}, {depth})))
            y = pv.load(b.tile((j * 64, k), (64, {depth})))
            acc = pv.mma(x, y.T, acc)
        pv.store(c.tile((i * {tile}, j * 64), ({tile}, 64)), acc)

import torch
a, b = torch.randn({rows}, {columns}).bfloat16(), torch.randn({rows}, {columns}).bfloat16()
assert torch.allclose(matmul(a, b), a.float() @ b.float().T, atol=1e-2)
"""

_SOFTMAX = """
import pavo as pv
M, N = pv.dims("M", "N")

@pv.kernel(warps={depth} // 16)
def softmax(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M, N]):
    pv.requires(N <= 8 * {tile})
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)])
    for row in pv.grid(M):
        cols = pv.arange(8 * {tile})
        values = pv.load(x[row, cols], mask=cols < N, other=-pv.inf)
        weights = pv.exp(values - pv.max(values, axis=0))
        pv.store(y[row, cols], weights / pv.sum(weights, axis=0), mask=cols < N)

import torch
x = torch.randn({rows}, {columns})
assert torch.allclose(softmax(x), x.softmax(1), atol=1e-5)
"""


_COMPILE = """
import ctypes, importlib.util, pathlib, subprocess
pathlib.Path("kernel.py").write_text({source!r})
cuda = subprocess.check_output(["pavo", "compile", "kernel.py", "--emit", "cuda"])
folders = importlib.util.find_spec("nvidia.cu13").submodule_search_locations
nvrtc = ctypes.CDLL(next(f"{{f}}/lib/libnvrtc.so.13" for f in folders))
program, options = ctypes.c_void_p(), (ctypes.c_char_p * 1)(b"-arch=sm_90a")
assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), cuda, b"kernel.cu", 0, None, None) == 0
assert nvrtc.nvrtcCompileProgram(program, 1, options) == 0
nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
"""


def _imports(rng: random.Random, count: int = 5) -> str:
    return f"""
import importlib, importlib.util, inspect
for name in {rng.sample(_MODULES, count)}:
    if importlib.util.find_spec(name.split(".")[0]):
        assert inspect.getmembers(importlib.import_module(name))
"""


def _tests(rng: random.Random) -> str:
    program, check = rng.choice(_PROGRAMS)
    name = f"solution_{rng.getrandbits(32)}"
    return f"""
import pathlib, random, unittest
pathlib.Path("{name}.py").write_text({program!r})
from {name} import solve

def case(size):
    def test(self, rng=random.Random(size)):
        {check}
    return test

sizes = {[rng.randrange(200, 2000) for _ in range(rng.randrange(10, 30))]}
Tests = type("Tests", (unittest.TestCase,), {{f"test_{{size}}": case(size) for size in sizes}})
suite = unittest.defaultTestLoader.loadTestsFromTestCase(Tests)
assert unittest.TextTestRunner().run(suite).wasSuccessful()
"""


def _kernel(rng: random.Random) -> str:
    """Proves a kernel, checks it on the simulator, and compiles it for a GPU."""
    source = rng.choice((_MATMUL, _SOFTMAX)).format(
        tile=rng.choice((32, 64, 128)),
        depth=rng.choice((16, 32, 64)),
        rows=rng.randrange(40, 130),
        columns=rng.randrange(40, 250),
    )
    return source + _COMPILE.format(source=source.rpartition("\n\n")[0])


def _tensors(rng: random.Random) -> str:
    width = rng.randrange(32, 160)
    return f"""
import torch
from torch import nn
torch.manual_seed({rng.getrandbits(32)})
activation = nn.{rng.choice(("ReLU", "GELU", "Tanh", "SiLU"))}()
hidden = nn.Linear(64, {width}), nn.LayerNorm({width}), activation
model = nn.Sequential(*hidden, nn.Linear({width}, 8))
inputs, labels = torch.randn({rng.randrange(64, 256)}, 64), torch.randn(1, 8)
losses = []
for _ in range({rng.randrange(50, 200)}):
    loss = (model(inputs) - labels).square().mean()
    model.zero_grad()
    loss.backward()
    with torch.no_grad():
        for weight in model.parameters():
            weight -= 0.01 * weight.grad
    losses.append(loss.item())
assert losses[-1] < losses[0]
"""


@dataclass(frozen=True)
class Step:
    code: str
    pause: float
    """Seconds that the model then thinks."""


def episode(seed: int, steps: int) -> list[Step]:
    """Starts with imports, as a session does. The rest is any kind of work, in any order."""
    rng = random.Random(seed)
    kinds: list[Callable[[random.Random], str]] = [_imports, _tests, _kernel, _tensors]
    chosen = [_imports, *rng.choices(kinds, k=steps - 1)]
    return [Step(kind(rng), rng.uniform(*PAUSE_SECONDS)) for kind in chosen]


def warm_up() -> str:
    """A script that reads the files which episodes do."""
    rng = random.Random(0)
    return _imports(rng, len(_MODULES)) + _kernel(rng) + _tensors(rng)
