"""What a candidate can do to its sandbox costs that candidate, and no more."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from pavo import ArgumentError
from pavo.train._sandbox import Outcome, Sandbox, SandboxError

MIB = 1 << 20


@pytest.fixture
def box():
    with Sandbox(preload=(), seconds=30, memory=64 * MIB, output=10_000) as sandbox:
        yield sandbox


def test_variables_and_files_last_between_runs(box):
    box.write("package/answer.py", "value = 41")
    assert box.run("from package.answer import value") == Outcome("ok", "", "")
    failed = box.run("value += 1\nprint('é')\n1 / 0")
    assert (failed.status, failed.stdout) == ("error", "é\n")
    assert "1 / 0" in failed.stderr and "worker.py" not in failed.stderr
    assert box.run("print(value, __name__)").stdout == "42 __main__\n"


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("raise SystemExit", "ok"),
        ("raise SystemExit(3)", "error"),
        ("def", "error"),
        ("\0", "error"),
    ],
)
def test_code_ends_as_a_script_would(box, code, status):
    assert box.run(code).status == status


SLEEPING_HOGS = """
import os, time
for _ in range(4):
    if not os.fork():
        hog = b"x" * (40 << 20)
        break
time.sleep(20)
"""
SHARED_HOG = """
import mmap, time
hog = mmap.mmap(-1, 128 << 20)
for page in range(0, len(hog), 4096):
    hog[page] = 1
time.sleep(20)
"""
UNNAMED_FILES = """
import tempfile
files = [tempfile.TemporaryFile() for _ in range(3)]
for file in files:
    file.write(b"x" * (30 << 20))
"""
MANY_THREADS = """
import threading, time
threading.stack_size(1 << 16)
for _ in range(300):
    threading.Thread(target=time.sleep, args=(20,)).start()
"""


@pytest.mark.parametrize(
    ("code", "status", "remark"),
    [
        ("hog = b'x' * (128 << 20)", "memory", "MemoryError"),
        ("hog = [str(n) for n in range(3_000_000)]", "memory", "limit on memory"),
        (SLEEPING_HOGS, "memory", "limit on memory"),
        (SHARED_HOG, "memory", "limit on memory"),
        (UNNAMED_FILES, "memory", "limit on memory"),
        (MANY_THREADS, "memory", "processes and threads"),
        ("while True: print('flood')", "output", "10000 bytes"),
        ("import os; os.write(2, b'x' * 10_001)", "output", "10000 bytes"),
        ("import ctypes; ctypes.string_at(0)", "crashed", "Segmentation fault"),
        ("import os; os._exit(0)", "crashed", "status 0"),
        ("import os, time; os.closerange(0, 99); time.sleep(20)", "crashed", "no longer answers"),
    ],
    ids=range(11),
)
def test_a_ruined_worker_is_replaced(box, code, status, remark):
    box.write("kept.txt", "kept")
    box.run("lost = 1")
    outcome = box.run(code)
    assert outcome.status == status and remark in outcome.stderr
    assert len(outcome.stdout) <= 10_000
    assert box.run("print(open('kept.txt').read(), 'lost' in dir())").stdout == "kept False\n"


def test_an_endless_loop_times_out_and_keeps_what_it_printed(box):
    outcome = box.run("print('started')\nwhile True: pass", seconds=3)
    assert (outcome.status, outcome.stdout) == ("timeout", "started\n")
    assert box.run("pass").status == "ok"


def test_files_count_as_memory(box):
    code = "for name in 'abc': open(name, 'wb').write(b'x' * (30 << 20))"
    assert box.run(code).status == "memory"
    assert box.run("pass").status == "ok"


def test_forks_are_not_charged_twice_for_what_they_share(box):
    code = """
import multiprocessing, subprocess, time
data = b"x" * (30 << 20)
with multiprocessing.get_context("fork").Pool(3) as pool:
    pool.map(time.sleep, [0.2] * 3)
print(subprocess.check_output(["echo", "done"], text=True), end="")
"""
    if box.isolation != "namespaces":
        pytest.skip("semaphores need a private /dev/shm")
    assert box.run(code) == Outcome("ok", "done\n", "")


def test_a_fork_that_reaches_the_end_of_the_code_does_not_answer(box):
    assert box.run("import os\nif os.fork(): os.wait(); 1 / 0").status == "error"


def test_long_code_arrives_whole(box):
    assert box.run(f"print(len({'x' * 3_000_000!r}))").stdout == "3000000\n"


def test_closing_removes_the_folder():
    with Sandbox(preload=()) as box:
        folder = box.run("import os; os.makedirs('a/b'); os.chmod('a', 0); print(os.getcwd())")
        assert os.path.isdir(folder.stdout.strip())
    assert not os.path.exists(folder.stdout.strip())
    with pytest.raises(SandboxError, match="closed"):
        box.run("pass")


def test_bad_arguments_are_named(box):
    with pytest.raises(ArgumentError, match="`seconds`"):
        box.run("pass", seconds=0)
    with pytest.raises(ArgumentError, match="`memory`"):
        Sandbox(memory="1G")
    with pytest.raises(ArgumentError, match="`text` must be a str, not bytes"):
        box.write("file", b"")
    with pytest.raises(ArgumentError, match="inside the sandbox"):
        box.write("../outside", "")
    with pytest.raises(SandboxError, match="No module named 'no_such_module'"):
        Sandbox(preload=["no_such_module"])


def square(number):
    with Sandbox(preload=()) as box:
        return int(box.run(f"print({number} ** 2)").stdout)


def test_threads_and_pool_workers_have_their_own_sandboxes(box):
    squares = [number**2 for number in range(6)]
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(square, range(6))) == squares
    box.run("kept = 1")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(square, range(6)) == squares
    assert box.run("print(kept)").stdout == "1\n"


def test_pytorch_is_warm_and_cuda_untouched():
    pytest.importorskip("torch")
    with Sandbox(memory=256 * MIB) as box:
        code = "import sys; torch = sys.modules['torch']; print(torch.cuda.is_initialized())"
        assert box.run(code).stdout == "False\n"
        assert box.run("torch.ones(1 << 27)").status == "memory"


@pytest.mark.parametrize(
    ("module", "draw"),
    [("random", "random()"), ("numpy.random", "random()"), ("torch", "rand(4).tolist()")],
)
def test_siblings_draw_different_random_numbers(module, draw):
    pytest.importorskip(module)
    code = f"import {module}; print({module}.{draw})"
    with Sandbox(preload=[module]) as one, Sandbox(preload=[module]) as other:
        assert one.run(code).stdout != other.run(code).stdout
