"""Pavo in an empty environment outside the checkout, with no PyTorch and no CUDA toolkit."""

import os
import shutil
import subprocess
import sys

import pytest
from support import KERNELS, ROOT

CALL = """
import importlib.util, numpy as np
from transpose import transpose
assert importlib.util.find_spec("torch") is None
x = np.arange(35, dtype=np.float32).reshape(5, 7)
assert (transpose(x) == x.T).all()
"""


def source():
    """Installing from git builds Pavo again, which takes ten minutes, so it must be asked for."""
    if os.environ.get("PAVO_TEST_INSTALL") == "git":
        return f"git+file://{ROOT}"
    wheels = list(ROOT.glob(f"dist/pavo_gpu-*-cp3{sys.version_info.minor}-*.whl"))
    return wheels[0] if wheels else pytest.skip("needs the wheel that `make build` leaves")


@pytest.mark.slow
def test_a_fresh_install_checks_compiles_and_runs(tmp_path):
    tools = tmp_path / "an environment" / "bin"
    subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
    subprocess.run([tools / "python", "-m", "pip", "install", "-q", source()], check=True)
    shutil.copy(KERNELS / "transpose.py", tmp_path)

    def run(program, *arguments):
        bare = {"HOME": str(tmp_path), "PATH": str(tools)}
        command = [tools / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=bare, capture_output=True, text=True)
        return done.stdout + done.stderr if done.returncode == 0 else f"failed: {done.stderr}"

    assert "transpose: proved" in run("pavo", "check", "transpose.py")
    assert ".entry pavo_transpose" in run("pavo", "compile", "transpose.py", "--emit", "ptx")
    assert "simulator" in run("pavo", "run", "transpose.py", "--shape=M=5,N=7", "--device=cpu")
    (nvrtc,) = [line for line in run("pavo", "doctor").splitlines() if "libnvrtc" in line]
    assert str(tools.parent) in nvrtc
    assert run("python", "-c", CALL) == ""
    assert "pip install 'pavo-gpu[torch]'" in run("python", "-c", "import pavo.ops")
