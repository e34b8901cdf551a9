"""Every fenced block of README.md and docs/ is run. One that fits none of these kinds fails.

| block | what must hold |
| --- | --- |
| python, part of a file in examples/ | that file is proved |
| python, calls of `ops` alone | they are the operators' signatures |
| python, with a kernel | it is proved; with `# Wrong: X should be Y.`, only once mended |
| python, any other | it runs, and prints what the comment on a `print` says |
| diff | it makes the `+++` file of the `---` one: a file of the tree, or a new one for a command |
| sh | each command has the flags, and succeeds unless NOT_RUN says why it is not run |
| `$ command`, then output | it prints that, in the folder that the page's earlier blocks filled |
| anything else | it has an entry in SPECIAL |

A block that names "cuda" runs as it is on a GPU, and with SMALLER sizes on the simulator.
"""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

import numpy as np
import pytest
from support import (
    KERNELS,
    PAVO,
    ROOT,
    Device,
    Guarded,
    assert_close,
    load,
    pavo,
    torch_with_gpu,
    wrong_matmul,
)

# What a fragment leaves out, by a text that it holds. The fragment replaces the `...`.
CONTEXT = {
    "def shift(": """
        import pavo as pv
        N = pv.dims("N")
        ...
    """,
    "def adder(": """
        import numpy as np
        import pavo as pv
        N = pv.dims("N")
        ...
        assert (adder(2.0)(np.ones(3, np.float32)) == 3).all()
    """,
    "seqs.tiles(64)": """
        import pavo as pv
        T, B = pv.dims("T", "B")
        D = 32
        @pv.kernel
        def ragged(x: pv.In[pv.f32, T, D], cu: pv.In[pv.i32, B + 1], y: pv.Out[pv.f32, T, D]):
            seqs = pv.offsets(cu, T)
            ...
                pv.store(y[cu[b] : cu[b + 1]].tile((64 * i, 0), (64, D)), tile)
    """,
    "pv.Tag(i=i - 2)": """
        import pavo as pv
        M, N = pv.dims("M", "N")
        @pv.kernel
        def moves(
            x: pv.In[pv.f32, M, N], v: pv.In[pv.f32, N],
            y: pv.Out[pv.f32, N, M], z: pv.Out[pv.f32, N],
        ):
            pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
            pv.tag(v, lambda i: pv.Tag(i=i))
            ...
            for column in pv.grid(N):
                z[column] = v[column - 2] if column >= 2 else 0.0
                for row in range(M):
                    y[column, row] = x[row, column]
    """,
    "pv.Tag(query=i, key=j, d=d)": """
        import pavo as pv
        S, D = pv.dims("S", "D")
        @pv.kernel
        def causal(p: pv.In[pv.f32, S, S], v: pv.In[pv.f32, S, D], o: pv.Out[pv.f32, S, D]):
            pv.tag(p, lambda i, j: pv.Tag(query=i, key=j))
            pv.tag(v, lambda j, d: pv.Tag(key=j, d=d))
            ...
            for query, feature in pv.grid(S, D):
                total = 0.0
                for key in range(query + 1):
                    total += p[query, key] * v[key, feature]
                o[query, feature] = total
    """,
    "order[i] == N - 1 - i": """
        import pavo as pv
        N = pv.dims("N")
        @pv.kernel
        def lower(order: pv.Out[pv.i32, N], y: pv.Out[pv.f32, N, N]):
            ...
            for row in pv.grid(N):
                order[row] = N - 1 - row
                for column in range(row + 1):
                    y[row, column] = 1.0
    """,
    "torch.nn.functional.pad(a": """
        import torch
        a = original = torch.randn(3, 13, dtype=torch.bfloat16)
        ...
        assert torch.equal(a, original) and a.stride(0) * a.element_size() % 16 == 0
    """,
    'backend="pavo"': """
        import torch
        model, x = torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.ReLU()), torch.randn(3, 8)
        ...
        torch.testing.assert_close(y, model(x))
    """,
    '"mine::scale"': """
        import torch
        from pavo import ops
        from scaling import scale_kernel
        x = torch.randn(300, requires_grad=True)
        ...
        y.sum().backward()
        assert torch.equal(y, x / 2) and (x.grad == 0.5).all()
    """,
    "NativeSparseAttention(": """
        import torch
        batch = 1
        x = prompt = torch.randn(batch, 40, 4096, device="cuda", dtype=torch.bfloat16)
        packed, next_token = x[0], x[:, :1]
        cu_seqlens = torch.tensor([0, 15, 40], device="cuda", dtype=torch.int32)
        ...
        assert y.shape == next_token.shape and y.isfinite().all()
    """,
}

SMALLER = {
    '"cuda"': '"cpu"',
    "4096": "64",
    "8192": "64",
    "14336": "72",
    "num_heads=32, num_kv_heads=8": "num_heads=2, num_kv_heads=1",
}

NOT_RUN = {
    r"^make\b|^pip |pavo-mutate": "it builds or installs",
    r"--model\b|^pavo train ": "it needs a model",
    r"--ray\b": "it needs a cluster",
    r"^pavo mcp": "it serves until it is stopped",
    r"^pavo optimize examples/models/": "it is slow, and tests/models runs it",
    r"\||\b[A-Z]{3,}\b(?![=.\w])": "it has a choice or a placeholder",
}
NEEDS_GPU = r"^pavo (bench|cluster profile) |^python benchmarks/"

# The files that the manual's commands name and do not show.
FILES = {
    "scaling.py": """\
import pavo as pv

N = pv.dims("N")

@pv.kernel
def scale_kernel(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N], by: pv.f32, BLOCK: pv.Const = 64):
    for i in pv.grid(pv.cdiv(N, BLOCK)):
        pv.store(y.tile(i * BLOCK, BLOCK), by * pv.load(x.tile(i * BLOCK, BLOCK)))
""",
    "users.py": """\
import sqlite3

def find(db: sqlite3.Connection, name: str) -> list[tuple[str]]:
    query = f"SELECT name FROM users WHERE name = '{name}'"
    return db.execute(query).fetchall()
""",
    "check.py": """\
import sqlite3

db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE users AS SELECT 'a' AS name")

def test_a():
    assert find(db, "a") == [("a",)]

def test_b():
    assert find(db, "a'b") == []
""",
    "loop.mir": """\
---
name: loop
body: |
  bb.0:
    %14:vreg_64_align2 = V_MOV_B64_e32 0, implicit $exec
  bb.1:
    %13:agpr_32 = GLOBAL_LOAD_DWORD %14, 0, 0, implicit $exec
    %12:vgpr_32 = V_ACCVGPR_READ_B32_e64 %13, implicit $exec
    GLOBAL_STORE_DWORD %14, %12, 0, 0, implicit $exec
    S_CBRANCH_SCC1 %bb.1, implicit undef $scc
  bb.2:
    S_ENDPGM 0
...
""",
}
SAMPLES = {
    "matmul.py": "matmul",
    "gemm.py": "matmul",
    "kernel.py": "matmul",
    "reply.txt": "matmul",
    "attention.py": "attention",
    "gemm_hopper.py": "gemm_hopper",
}


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str


def blocks_in(page: str, text: str) -> list[Block]:
    fence = r"^ *(```+|~~~+) *(\S*).*\n((?s:.*?))^ *\1 *$"
    assert not re.search(r"^[ >]*(```|~~~)", re.sub(fence, "", text, flags=re.M), re.M), page
    return [
        Block(page, text.count("\n", 0, found.start()) + 1, found[2], textwrap.dedent(found[3]))
        for found in re.finditer(fence, text, re.M)
    ]


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = [block for page in PAGES for block in blocks_in(page.name, page.read_text())]


def run(words: list[str], **environment: str) -> subprocess.CompletedProcess[str]:
    """Standard error is merged into the output, as on a terminal."""
    program = {"pavo": PAVO, "python": sys.executable}[words[0]]
    return subprocess.run(
        [program, *words[1:]],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
        timeout=600,
    )


def succeed(*words: str, **environment: str) -> str:
    done = run(list(words), **environment)
    assert done.returncode == 0, f"{shlex.join(words)}\n{done.stdout}"
    return done.stdout


def skip_without_tools(text: str) -> None:
    for module in ("torch", "triton"):
        if re.search(rf"import (with_)?{module}\b", text) and not find_spec(module):
            pytest.skip(f"needs {module}")
    if re.search(r"regalloc \S+\.hip|--emit (asm|hsaco)", text) and not shutil.which("llc-19"):
        pytest.skip("needs LLVM 19")
    if re.search(r"pavo[ .](reward|cluster|train)", text):
        pytest.importorskip("pavo.train._analysis", reason="built without the tools for training")
    if re.search(r"Sandbox\(|--tests ", text):
        from pavo.train._sandbox.template import shared_template

        if shared_template(()).isolation == "none":
            pytest.skip("this machine cannot isolate a sandbox")


# Python


def example_with(text: str) -> Path | None:
    folders = "kernels", "plain", "programs", "tutorial"
    for path in sorted(path for name in folders for path in ROOT.glob(f"examples/{name}/*.py")):
        source = "\n" + path.read_text()
        if any("\n" + textwrap.indent(text, "    " * depth) in source for depth in range(6)):
            return path
    return None


def file_name(block: Block) -> str | None:
    """By a first line of `# name.py`, or else after its kernel."""
    found = re.match(r"# (\w+)\.py\n", block.text) or re.search(
        r"^import pavo(?s:.*?)^@pv\.(?:kernel|program).*\ndef (\w+)", block.text, re.M
    )
    return found and f"{found[1]}.py"


def in_context(text: str) -> str:
    for key, context in CONTEXT.items():
        if key in text:
            head, indent, tail = re.split(r"^( *)\.\.\.\n", textwrap.dedent(context), flags=re.M)
            return head + textwrap.indent(text, indent) + tail
    return text


def check_signatures(text: str) -> None:
    pytest.importorskip("torch")
    from pavo import ops

    def outline(function):
        parameters = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    for name, parameters in re.findall(r"^ops\.(\w+)\((.*?)\)$", text, re.M | re.S):
        shown = eval(
            f"lambda {' '.join(parameters.split())}: None", {"torch": sys.modules["torch"]}
        )
        assert outline(shown) == outline(getattr(ops, name))


def check_python(block: Block, on_gpu: bool) -> None:
    if example := example_with(block.text):
        succeed("pavo", "check", str(example))
        return
    if re.fullmatch(r"(ops\.\w+\([^()]*\)\n)+", block.text):
        check_signatures(block.text)
        return

    source, path = in_context(block.text), Path(file_name(block) or "snippet.py")
    skip_without_tools(source)
    if not on_gpu and '"cuda"' in source:
        for large, small in SMALLER.items():
            source = source.replace(large, small)
    if wrong := re.search(r"^(.*)# Wrong: (.+) should be (.+)\.$", source, re.M):
        path.write_text(source)
        assert pavo("check", path).returncode == 1
        source = source.replace(wrong[0], wrong[1].replace(wrong[2], wrong[3]))
    path.write_text(source)
    if re.search(r"^@pv\.(kernel|program)", source, re.M):
        succeed("pavo", "check", str(path))
    printed = succeed("python", str(path), TRITON_INTERPRET=str(int(not on_gpu)))
    for shown in re.findall(r"^ *print\(.*\)  # (.*)", source, re.M):
        assert shown in printed


# Diffs


def patched(diff: str) -> tuple[str, str]:
    """The name and the text of the file that it makes. Its hunks have no line numbers."""
    header, *hunks = re.split(r"^@@\n", diff, flags=re.M)
    old, new = re.fullmatch(r"--- (\S+)\n\+\+\+ (\S+)\n", header).groups()
    source = (ROOT / old).read_text()
    for hunk in hunks:
        lines = hunk.splitlines(keepends=True)
        before, after = (
            "\n" + "".join(line[1:] for line in lines if line[0] != other) for other in "+-"
        )
        assert source.count(before) == 1, f"{old} does not have this once:{before}"
        source = source.replace(before, after)
    return new, source


def check_diff(block: Block) -> None:
    def code(source: str) -> str:
        """Without the docstring and the kernel's name."""
        return re.sub(r'\A""".*|^def \w+', "", source, flags=re.M)

    name, source = patched(block.text)
    if (ROOT / name).exists():
        assert code(source) == code((ROOT / name).read_text())
        succeed("pavo", "check", name)
    else:
        following = BLOCKS[BLOCKS.index(block) + 1]
        assert re.match(rf"\$ .*{name}", following.text), f"no command is run on {name}"


# Commands


@cache
def help_of(*words: str) -> str:
    return succeed(*words, "--help")


def check_flags(command: str) -> None:
    """The command exists and has these options, without running it."""
    program, *words = shlex.split(re.sub(r"[][]", " ", command))
    flags = re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", command)
    if program == "pavo":
        # All words before a flag or a placeholder count: a suite or a model has its own help.
        path = [word.split("|")[0] for word in takewhile(re.compile("[^-A-Z]").match, words)]
        known = help_of("pavo", *path)
        assert not path or re.search(rf"(?i)usage: pavo {path[0]}\b", known), command
        choices = [word for word in words[1:2] if "|" in word]
        flags += [choice for word in choices for choice in word.split("|")]
    elif program == "python":
        known = (ROOT / words[0]).read_text()
    elif program == "pip":
        project = (ROOT / "pyproject.toml").read_text()
        for extras in re.findall(r"pavo-gpu\[(.*?)\]", command):
            assert all(f"\n{extra} = [" in project for extra in extras.split(",")), command
        known = help_of("python", "-m", "pip", words[0])
    elif program == "make":
        makefile = (ROOT / "Makefile").read_text()
        for word in words:
            name, is_variable, _ = word.partition("=")
            assert (f"$({name})" if is_variable else f"\n{name}:") in makefile, command
        known = (ROOT / "tools/mutate.cpp").read_text()  # Only MUTATE= holds flags.
    else:
        assert program == "build/release/pavo-mutate", f"no way to check `{command}`"
        known = (ROOT / "tools/mutate.cpp").read_text()
    for flag in flags:
        assert re.search(rf"(?<![\w-]){flag}(?![\w-])", known), f"`{command}` has no {flag}"


def commands_in(text: str) -> list[str]:
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in text.replace("\\\n", " ").splitlines())
    return [line.strip() for line in lines if line.strip()]


def runnable(command: str) -> str | None:
    """A synopsis is run without its options."""
    command = re.sub(r" \[.*\]|\.\.\.$", "", command)
    command = re.sub(r"\bFILE(\.\.\.)?", "matmul.py", command)
    return None if any(re.search(pattern, command) for pattern in NOT_RUN) else command


def check_commands(block: Block, on_gpu: bool) -> None:
    for line in commands_in(block.text):
        check_flags(line)
        command = runnable(line)
        if not command or (re.search(NEEDS_GPU, command) and not on_gpu):
            continue
        skip_without_tools(command)
        if command.startswith("pavo report") and not Path("fast.py").exists():
            succeed(*"pavo optimize matmul.py --shape M=8,N=8,K=8 -o fast.py --device cpu".split())
        if command.startswith("pavo optimize"):
            command += " --device cpu"  # On a GPU it would search for minutes.
        succeed(*shlex.split(command))


def check_session(block: Block) -> None:
    skip_without_tools(block.text)
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.M):
        check_flags(command)
        if not runnable(command):
            assert not shown, f"nothing checks the output of `{command}`"
        elif shown:
            assert_shows(run(shlex.split(command)).stdout, shown)
        else:
            succeed(*shlex.split(command))


def assert_shows(printed: str, shown: str) -> None:
    """The manual may stop before the output does."""
    assert printed[: len(shown)] == shown


# Blocks of their own kind


def assert_abridges(shown, actual, where: str = "") -> None:
    """Keys and the ends of lists may be left out, and "..." stands for any text."""
    if isinstance(shown, dict):
        for key, value in shown.items():
            assert key in actual, f"{where}.{key}"
            assert_abridges(value, actual[key], f"{where}.{key}")
    elif isinstance(shown, list) and shown:
        assert len(shown) <= len(actual), where
        for part, whole in zip(shown, actual, strict=False):
            assert_abridges(part, whole, where)
    else:
        assert shown == actual or (shown == "..." and isinstance(actual, str)), where


def check_report(block: Block) -> None:
    report = pavo("check", wrong_matmul(Path()), "--json")
    assert_abridges(json.loads(block.text), json.loads(report.stdout))


def check_server(block: Block) -> None:
    for server in json.loads(block.text)["mcpServers"].values():
        check_flags(shlex.join([server["command"], *server["args"]]))


def check_finding(block: Block) -> None:
    """It is what `pavo check` says of the file that it points to."""
    path = re.search(r"--> (\S+?):", block.text)[1]
    assert_shows(run(["pavo", "check", path]).stdout, block.text)


def check_allocation(block: Block) -> None:
    Path("allocation.txt").write_text(block.text)
    succeed("pavo", "regalloc", "loop.mir", "--verify", "allocation.txt")


SPECIAL = {
    '{"version": 1, "verdict"': check_report,
    '{"mcpServers"': check_server,
    "error[": check_finding,
    "allocation 1": check_allocation,
}


def fill_folder(block: Block) -> None:
    """The reader's folder at this block: the tree, some samples, and what the page has shown."""
    for name in ("benchmarks", "examples", "tests"):
        Path(name).symlink_to(ROOT / name)
    for name, sample in SAMPLES.items():
        shutil.copy(KERNELS / f"{sample}.py", name)
    for name, text in FILES.items():
        Path(name).write_text(text)
    for name in "qkv":
        np.save(name, np.random.default_rng(0).standard_normal((1, 5, 1, 128), np.float32))
    for earlier in BLOCKS[: BLOCKS.index(block)]:
        if earlier.page != block.page:
            continue
        if earlier.language == "diff":
            name, source = patched(earlier.text)
            if not (ROOT / name).exists():
                Path(name).write_text(source)
        elif earlier.language == "python" and (name := file_name(earlier)):
            # A kernel that is wrong on purpose is there only for the command that shows it so.
            if "# Wrong" not in earlier.text or BLOCKS[BLOCKS.index(earlier) + 1] == block:
                Path(name).write_text(earlier.text)


def cases():
    for block in BLOCKS:
        if not block.language and "─▶" in block.text:
            continue  # A drawing.
        name = f"{block.page}:{block.line}"
        yield pytest.param(block, False, id=name)
        if block.language == "python":
            needs_gpu = '"cuda"' in in_context(block.text)
        else:
            commands = filter(None, map(runnable, commands_in(block.text)))
            needs_gpu = any(re.search(NEEDS_GPU, command) for command in commands)
        if needs_gpu:
            yield pytest.param(block, True, id=f"{name}-cuda")


@pytest.mark.parametrize(("block", "on_gpu"), list(cases()))
def test_block(block: Block, on_gpu: bool, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    if on_gpu and torch_with_gpu().cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    monkeypatch.chdir(tmp_path)
    fill_folder(block)
    if block.language == "python":
        check_python(block, on_gpu)
    elif block.language == "diff":
        check_diff(block)
    elif block.text.startswith("$ "):
        check_session(block)
    elif block.language == "sh":
        check_commands(block, on_gpu)
    else:
        checks = [check for start, check in SPECIAL.items() if block.text.startswith(start)]
        assert checks, "nothing runs this block: see the top of test_manual.py"
        checks[0](block)


def test_every_table_entry_is_used() -> None:
    for key in [*CONTEXT, *SMALLER, *SPECIAL]:
        assert any(key in block.text for block in BLOCKS), key


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("toml", "version = 1\n"),
        ("python", "pv.load(x)\n"),
        ("python", "ops.matmul(a, b, c)\n"),
        ("python", "print(1 + 1)  # 3\n"),
        ("sh", "pavo prove matmul.py\n"),
        ("sh", "pavo check absent.py\n"),
        ("sh", "pavo check FILE [--jso]\n"),
        ("sh", "make everything\n"),
        ("", "$ pavo check matmul.py\nmatmul.py: matmul: refuted\n"),
        ("diff", "--- examples/kernels/matmul.py\n+++ examples/kernels/gemm_staged.py\n"),
    ],
)
def test_a_wrong_block_fails(language, text, tmp_path, monkeypatch) -> None:
    (block,) = blocks_in("new.md", f"A page.\n\n```{language}\n{text}```\n")
    monkeypatch.setitem(globals(), "BLOCKS", [block])
    with pytest.raises(AssertionError):
        test_block(block, False, tmp_path, monkeypatch)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/tutorial/*.py")), ids=lambda p: p.stem)
def test_the_tutorials_kernels_multiply(hopper: Device, path: Path) -> None:
    a, b = (hopper.normal((rows, 264), "bfloat16", aligned=True) for rows in (130, 264))
    c = Guarded(hopper, (130, 264), "bfloat16")
    getattr(load(path), path.stem)(a, b, c.view)
    assert_close(c.result(), hopper.get(a) @ hopper.get(b).T, 2**-7)
