"""The optimiser with a real llama.cpp server and a real Ray cluster, and a real MCP client."""

import asyncio
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import urllib.request
from pathlib import Path

import pytest
from runs import DOUBLE, children, outcomes, rows
from support import KERNELS, PAVO, pavo, wait_until, write_kernel, wrong_matmul

TOOLS = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def llama(tmp_path):
    command = shutil.which("llama-server", path=TOOLS)
    if command is None:
        pytest.skip("needs llama.cpp's llama-server")
    from small_model import write_gguf

    write_gguf(tmp_path / "model.gguf")
    port = free_port()
    # The context is too small for the manual, so the prompt has to shrink.
    options = f"--host 127.0.0.1 --port {port} --ctx-size 1536 --parallel 1".split()
    with open(tmp_path / "server.log", "w") as log:
        server = subprocess.Popen([command, "-m", tmp_path / "model.gguf", *options], stderr=log)

    def is_ready():
        assert server.poll() is None, (tmp_path / "server.log").read_text()
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(f"http://127.0.0.1:{port}/health").status == 200
        except OSError:
            return False

    try:
        wait_until(is_ready)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


@pytest.mark.slow
def test_a_small_local_model_goes_round_the_loop(llama, tmp_path, archive):
    path, fast = write_kernel(tmp_path / "double.py", DOUBLE), tmp_path / "fast.py"
    model = "--model=openai:small", f"--model-url={llama}", "--model-option=temperature=0"
    limits = "--model-only", "--attempts=2", "--reply-tokens=200", "--budget=900"
    done = pavo(
        "optimize",
        path,
        "--shape=N=100000",
        "--device=cpu",
        *model,
        *limits,
        "-o",
        fast,
        no_proxy="127.0.0.1",
    )
    assert done.returncode == 0, done.stderr
    assert len(outcomes(archive)) == 2 and "pending" not in outcomes(archive)
    assert rows(archive, "runs")[0]["tokens"] > 1000 and pavo("check", fast).returncode == 0
    assert "exceeds the available context size" in (tmp_path / "server.log").read_text()


@pytest.fixture
def cluster(monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # So it keeps to 127.0.0.1.
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = (
            f"start --head --block --node-ip-address=127.0.0.1 --port={port} --temp-dir={folder} "
            "--num-cpus=2 --num-gpus=0 --object-store-memory=100000000 "
            "--include-dashboard=false --disable-usage-stats"
        )
        command = [shutil.which("ray", path=TOOLS), *options.split()]
        head = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        try:
            assert any(b"runtime started" in line for line in head.stdout)
            yield f"127.0.0.1:{port}", head.pid
        finally:
            for pid in [*descendants(head.pid), head.pid]:
                kill(pid)
            head.wait()


def descendants(pid):
    try:
        return [each for child in children(pid) for each in (child, *descendants(child))]
    except OSError:
        return []


def kill(pid):
    try:
        os.kill(pid, signal.SIGKILL)
    except ProcessLookupError:
        pass


def actor_at_work(head):
    """One whose `pavo worker` is computing."""
    for actor in descendants(head):
        try:
            for child in children(actor):
                is_worker = Path(f"/proc/{child}/cmdline").read_bytes().endswith(b"worker\0")
                if is_worker and Path(f"/proc/{child}/stat").read_text().split()[2] == "R":
                    return actor
        except OSError:
            continue
    return None


@pytest.mark.slow
def test_ray_judges_candidates_and_survives_a_killed_worker(cluster, tmp_path, archive):
    address, head = cluster
    source = (KERNELS / "matmul.py").read_text().replace("acc.to(pv.bf16)", "finish(acc)")
    (tmp_path / "matmul.py").write_text(
        source.replace("\nM, N, K", "from ends import finish\n\nM, N, K")
    )
    write_kernel(
        tmp_path / "ends.py", "@pv.inline\ndef finish(x):\n    return pv.maximum(x, 0.0)\n"
    )
    command = [
        PAVO,
        "optimize",
        "matmul.py",
        "--shape=M=4096,N=4096,K=4096",
        f"--ray={address}",
        "-ofast.py",
    ]
    run = subprocess.Popen(command, cwd=tmp_path)
    try:
        wait_until(lambda: "pending" in outcomes(archive) or run.poll() is not None)
        kill(wait_until(lambda: actor_at_work(head), 30))
        assert run.wait(300) == 0
    finally:
        run.kill()
    assert set(outcomes(archive)) == {"passed"} and "pv.wgmma" in (tmp_path / "fast.py").read_text()


@pytest.mark.slow
def test_a_cluster_that_is_not_there(tmp_path):
    pytest.importorskip("ray")
    flags = "--shape=M=8,N=8,K=8", f"--ray=127.0.0.1:{free_port()}", "-o", tmp_path / "fast.py"
    done = pavo("optimize", KERNELS / "matmul.py", *flags)
    assert done.returncode == 2 and "cannot use the Ray cluster" in done.stderr


def test_an_mcp_client_drives_the_server(driver, tmp_path):
    mcp = pytest.importorskip("mcp")
    source = "import pavo as pv\n" + textwrap.dedent(DOUBLE)

    async def session(environment, calls):
        server = mcp.StdioServerParameters(command=PAVO, args=["mcp"], env=os.environ | environment)
        async with mcp.Client(server) as client:
            tools = {tool.name for tool in (await client.list_tools()).tools}
            assert tools == {"check", "run", "bench", "recipes", "docs"}
            for tool, arguments, is_error, words in calls:
                result = await client.call_tool(tool, arguments)
                assert result.is_error == is_error and words in result.content[0].text, result

    calls = [
        ("docs", {}, False, "language"),
        ("docs", {"page": "agents"}, False, "pv.ensures"),
        ("docs", {"page": "--help"}, True, "no page"),
        ("recipes", {}, False, "ping_pong"),
        ("recipes", {"name": "multicast"}, False, "cluster=(2, 1)"),
        ("check", {"source": source}, False, "double: proved"),
        ("check", {"path": str(wrong_matmul(tmp_path)), "constants": {"BK": 64}}, False, "K=65"),
        ("check", {"source": "def"}, True, "error[syntax]"),
        ("check", {}, True, "either `path` or `source`"),
        ("run", {"source": source, "shape": {"N": 70}}, False, "y: f32[70]"),
        ("bench", {"source": source, "shape": {"N": 70}}, True, "error[usage]"),
    ]
    asyncio.run(session(driver.environment | {"MOCK_CUDA_CHIP": "0"}, calls))
    timed = [("bench", {"source": source, "shape": {"N": 3200}}, False, "100.0 us")]
    asyncio.run(session(driver.environment, timed))
