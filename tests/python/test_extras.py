"""What a user is told who lacks an extra, a supported GPU or Linux."""

import os
import subprocess
import sys

import numpy as np
import pavo as pv
import pytest
from mock_tensor import MockTensor
from support import SCALE, load, pavo, write_kernel

EXTRAS = "torch matplotlib anthropic openai mcp ray mypy pytest transformers"
OPTIMIZE = "optimize scale.py --shape=N=64 --device=cpu -o fast.py"
TRAIN = "train model tasks.jsonl -o run --steps=1"


@pytest.fixture
def without(tmp_path, monkeypatch):
    """Makes these packages missing from every Python process that the test starts."""

    def block(packages):
        folder = tmp_path / "site"
        folder.mkdir()
        blocked = dict.fromkeys(packages.split())
        (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update({blocked})\n")
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    monkeypatch.chdir(tmp_path)
    write_kernel(tmp_path / "scale.py", SCALE)
    return block


def python(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "packages", "extra"),
    [
        ("bench gemm", EXTRAS, "torch"),
        ("bench all", "matplotlib", "torch"),
        ("bench kernelbench .", EXTRAS, "torch"),
        ("bench sandbox", EXTRAS, "torch"),
        ("cluster profile", EXTRAS, "torch"),
        ("optimize model.py -o fast.py", EXTRAS, "torch"),
        (f"{OPTIMIZE} --model=openai:any", EXTRAS, "models"),
        (f"{OPTIMIZE} --model=anthropic:any", EXTRAS, "models"),
        (f"{OPTIMIZE} --ray=local", EXTRAS, "ray"),
        ("mcp", EXTRAS, "mcp"),
        ("reward reply.py", EXTRAS, "train"),
        ("reward reply.py --tests=tests.py", "pytest", "train"),
        (TRAIN, EXTRAS, "rl"),
        *((TRAIN, package, "rl") for package in ("torch", "transformers", "mypy", "pytest")),
    ],
)
def test_command_names_its_extra(command, packages, extra, without, tmp_path):
    if "--tests" in command:
        pytest.importorskip("mypy")
    without(packages)
    (tmp_path / "model.py").write_text("import torch\nclass Model(torch.nn.Module): ...\n")
    (tmp_path / "reply.py").write_text("def one() -> int:\n    return 1\n")
    (tmp_path / "tests.py").write_text("assert one() == 1\n")
    (tmp_path / "tasks.jsonl").write_text('{"prompt": "Return 1."}\n')
    done = pavo(*command.split())
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert f"pip install 'pavo-gpu[{extra}]'" in done.stderr
    assert not (tmp_path / "fast.py").exists() and not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("program", "error", "extra"),
    [
        ("import pavo.ops", "ModuleNotFoundError", "torch"),
        ("import pavo.nn", "ModuleNotFoundError", "torch"),
        ("import pavo.train; pavo.train.reward('def one(): return 1')", "pavo.errors.", "train"),
    ],
)
def test_module_names_its_extra(program, error, extra, without):
    without(EXTRAS)
    last = python(program).stderr.splitlines()[-1]
    assert last.startswith(error) and last.endswith(f"pip install 'pavo-gpu[{extra}]'")


def test_kernels_need_no_extra(without):
    without(EXTRAS)
    program = "import numpy, scale; print(scale.scale(numpy.ones(1, 'f')))"
    assert python(program).stdout == "[2.]\n"
    assert pavo(*OPTIMIZE.split(), "--attempts=1").returncode == 0


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_import_off_linux(platform):
    program = f"import sys; sys.platform = '{platform}'; sys.modules['pavo._native'] = None"
    last = python(program + "; import pavo").stderr.splitlines()[-1]
    assert last.startswith(f"ImportError: Pavo needs Linux, and this is `{platform}`")


def test_call_on_a_gpu_that_is_too_old(driver):
    program = """
        from transpose import transpose
        try:
            transpose(*(MockTensor(np.zeros((8, 8), "f")) for _ in range(2)))
        except pv.DeviceError as error:
            print(error)
    """
    message = driver.python(program, MOCK_CUDA_CHIP="75")
    assert "Mock GPU (compute capability 7.5) is not supported" in message and "sm_80" in message


def test_call_on_another_kind_of_device(tmp_path):
    scale = load(write_kernel(tmp_path / "scale.py", SCALE)).scale

    class OnMetal(MockTensor):
        def __dlpack__(self, stream=None):
            return super().__dlpack__(stream)

    with pytest.raises(pv.ArgumentError, match="on the CPU, or a CUDA or ROCm device"):
        scale(OnMetal(np.zeros(8, "f"), kind=8))


def test_operator_says_that_it_needs_hopper():
    pytest.importorskip("torch")
    program = """if True:
        import os, torch, pavo.ops
        os.environ["PAVO_TARGET"] = "sm_80"
        pavo.ops.matmul(*torch.ones(2, 16, 16).bfloat16())
    """
    last = python(program).stderr.splitlines()[-1]
    assert "DeviceError" in last and "needs a Hopper GPU" in last and "sm_80" in last
