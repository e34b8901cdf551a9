"""A cache that fails, and processes that race, fork or are interrupted."""

import contextlib
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import KERNELS, PAVO, SCALE, TUNED, pavo, wait_until, write_kernel

COMPILE = "compile", str(KERNELS / "transpose.py"), "--emit=ptx"

# The proof compares every pair of stores, which takes most of a second for 96.
SLOW = """
    M = pv.dims("M")

    @pv.kernel(warps=1)
    def slow(x: pv.In[pv.f32, M], y: pv.InOut[pv.f32, 512 * M], PARTS: pv.Const[2, 96, 512] = 96):
        for i in pv.grid(M):
            for part in pv.static_range(PARTS):
                pv.store(y.tile(part * M + i, 1), pv.load(x.tile(i, 1)) + part)
"""

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import pavo as pv
from scale import scale
from slow import slow

def check_scale(factor=2):
    x = np.arange(100, dtype="f")
    assert (scale(x, factor=factor) == factor * x).all()

def check_slow(parts=96):
    y = np.zeros(512, "f")
    slow(np.ones(1, "f"), y, PARTS=parts)
    assert y.tolist() == [*range(1, parts + 1)] + [0] * (512 - parts)

def in_child(check):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            check()
            os._exit(0)
        finally:
            os._exit(1)
    return child

def succeeds(child):
    return os.waitpid(child, 0)[1] == 0

def seconds_to_interrupt(work):
    sent = []
    def press():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.05, press).start()
    try:
        work()
    except KeyboardInterrupt:
        return time.monotonic() - sent[0]
    raise AssertionError("it was not interrupted")
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    write_kernel(tmp_path / "scale.py", SCALE)
    write_kernel(tmp_path / "slow.py", SLOW)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAVO_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def python(program):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr


def entries(cache):
    return sorted(path for path in cache.glob("*") if path.name != ".pavo-tally")


def start(*arguments, **environment):
    """As a terminal starts a job: in a group of its own, which Ctrl-C ends."""
    return subprocess.Popen(
        [PAVO, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def press_ctrl_c(job):
    """Returns its standard error, which ends only when all that it started have ended too."""
    os.killpg(job.pid, signal.SIGINT)
    errors = job.communicate(timeout=10)[1]
    assert job.returncode == -signal.SIGINT
    return errors


def test_size_limit(cache):
    python("""
        os.environ["PAVO_CACHE_SIZE"] = "8K"
        check_scale()
        check_slow(2)
        scale(np.ones(1, "f"), TILE=64)
    """)
    assert len(entries(cache)) == 2
    done = pavo(*COMPILE, PAVO_CACHE_SIZE="plenty")
    assert done.returncode == 2 and "PAVO_CACHE_SIZE is `plenty`" in done.stderr


def test_call_repairs_a_corrupt_cache(cache):
    python("check_scale(); check_slow(2)")
    first, second = entries(cache)
    sound = first.read_bytes(), second.read_bytes()
    first.write_bytes(sound[1])
    second.write_bytes(sound[1][:-8])
    python("check_scale(); check_slow(2)")
    assert (first.read_bytes(), second.read_bytes()) == sound


def test_call_with_a_cache_that_cannot_be_written(cache):
    cache.write_text("mine")
    python("check_scale()")
    assert cache.read_text() == "mine"

    cache.unlink()
    python("check_scale()")
    before = entries(cache)
    cache.chmod(0o555)
    python("""
        import pavo._frameworks
        os.chdir("cache")
        os.environ["PAVO_CACHE_DIR"] = "."
        if os.geteuid() == 0:
            os.setuid(65534)
        check_scale()
        check_slow(2)
    """)
    cache.chmod(0o755)
    assert entries(cache) == before


@pytest.mark.parametrize("room", [0, 1000])
def test_command_with_a_full_cache(room, cache):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    ptx = subprocess.check_output([PAVO, *COMPILE], preexec_fn=limit, text=True)
    assert not list(cache.glob(".pavo-*.tmp"))
    assert ".entry" in ptx and ptx == pavo(*COMPILE).stdout


def test_sixteen_processes_compile_one_kernel(cache):
    jobs = [start(*COMPILE) for _ in range(16)]
    ((ptx, errors),) = {job.communicate() for job in jobs}
    assert {job.returncode for job in jobs} == {0} and ".entry" in ptx and not errors
    assert len(entries(cache)) == 2 and pavo(*COMPILE).stdout == ptx


def test_threads_make_the_first_call_at_once(cache):
    python("""
        from concurrent.futures import ThreadPoolExecutor
        gate = threading.Barrier(8)
        def call(number):
            gate.wait()
            check_scale(number) if number % 2 else check_slow(2)
        list(ThreadPoolExecutor(8).map(call, range(8)))
    """)
    assert len(entries(cache)) == 2


def test_threads_make_the_first_launch_on_a_gpu_at_once(driver):
    driver.python("""
        import threading
        from concurrent.futures import ThreadPoolExecutor
        from scale import scale
        gate = threading.Barrier(8)
        def call(_):
            x, y = (MockTensor(np.zeros(64, "f")) for _ in range(2))
            gate.wait()
            scale(x, y)
        list(ThreadPoolExecutor(8).map(call, range(8)))
    """)
    assert (len(driver.calls("load")), len(driver.calls("launch"))) == (1, 8)


def test_fork_after_import_and_after_a_call():
    python("""
        assert succeeds(in_child(check_scale))
        check_scale()
        assert succeeds(in_child(lambda: (check_scale(), check_slow(2))))
        check_scale()
    """)


def test_fork_while_another_thread_proves():
    python("""
        from concurrent.futures import ThreadPoolExecutor
        os.environ["PAVO_CACHE_SIZE"] = "0"
        proof = ThreadPoolExecutor().submit(check_slow)
        time.sleep(0.1)
        children = [in_child(check_slow)]
        assert not proof.done()
        for _ in range(8):
            time.sleep(0.01)
            children.append(in_child(lambda: check_slow(2)))
        proof.result()
        assert all([succeeds(child) for child in children])
    """)


def test_interrupted_call_has_no_verdict_and_can_be_made_again(cache):
    python("""
        assert seconds_to_interrupt(lambda: check_slow(512)) < 2
        seconds_to_interrupt(check_slow)
        assert not os.path.exists("cache")
        check_slow()
    """)
    assert len(entries(cache)) == 1


def test_call_interrupted_in_a_simulation():
    python(f"""
        sys.path.append({str(KERNELS)!r})
        from matmul import matmul
        small, large = np.zeros((8, 8), "uint16"), np.zeros((1024, 1024), "uint16")
        matmul(small, small)
        assert seconds_to_interrupt(lambda: matmul(large, large)) < 1
        assert not matmul(small, small).any()
    """)


def test_signal_handler_may_call_the_kernel_that_is_being_proved():
    python("""
        was_proved = []
        def handle(*_):
            was_proved.append(os.path.exists("cache"))
            check_slow()
        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        check_slow()
        assert was_proved == [False]
    """)


def has_worked_a_while(job):
    fields = Path(f"/proc/{job.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) > 0.2 * os.sysconf("SC_CLK_TCK")


def test_command_interrupted_in_a_proof(cache, tmp_path):
    (tmp_path / "slow.ptx").write_text("old")
    job = start("compile", "slow.py", "-DPARTS=512", "--emit=ptx", "-o", "slow.ptx")
    wait_until(lambda: has_worked_a_while(job))
    press_ctrl_c(job)
    assert not entries(cache) and (tmp_path / "slow.ptx").read_text() == "old"


def test_command_interrupted_in_a_simulation(cache, tmp_path):
    shape = "--shape=M=1024,N=1024,K=1024"
    job = start("run", KERNELS / "matmul.py", shape, "--device=cpu", "--output=c=c.npy")
    wait_until(lambda: entries(cache) and has_worked_a_while(job))
    press_ctrl_c(job)
    assert not (tmp_path / "c.npy").exists() and not list(tmp_path.glob(".pavo-*"))


def test_search_is_interrupted_and_resumed(driver, archive, tmp_path):
    def query(sql):
        with contextlib.closing(sqlite3.connect(archive, timeout=30)) as database:
            return database.execute(sql).fetchall()

    def outcomes():
        is_ready = archive.exists() and query("SELECT name FROM sqlite_schema")
        return dict(query("SELECT plan, outcome FROM attempts")) if is_ready else {}

    path = write_kernel(tmp_path / "double.py", TUNED)
    original = path.read_text()
    command = "optimize", path, "--shape=N=1048576", "--workers=1", "-o", path
    job = start(*command, **driver.environment, MOCK_CUDA_MISHAP="32 hang")
    wait_until(lambda: "constants:WARPS=1" in outcomes())
    before = outcomes()
    assert press_ctrl_c(job).endswith("interrupted; go on with --resume\n")
    assert query("PRAGMA integrity_check") == [("ok",)]
    assert outcomes() == before and before["constants:WARPS=1"] == "pending"
    assert path.read_text() == original and not list(tmp_path.glob(".pavo-*"))

    assert "resumed" in driver.pavo(*command, "--resume").stdout
    assert set(outcomes().values()) == {"passed"} and "4] = 1)" in path.read_text()
