"""Pages come back byte for byte, whatever the candidate does with its memory."""

import os
import random
import select
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pavo._bench.sandbox.accounts import roles
from pavo.train._sandbox import Sandbox, SandboxError, SandboxWarning
from sandbox_hosts import on_host

PAGES = 1000
PRELUDE = f"""
import ctypes, mmap, os, random, subprocess, threading, time
PAGE, PAGES = 4096, {PAGES}
libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = libc.mremap.restype = ctypes.c_void_p

def text(seed):
    "A page for one codec or another, or for none."
    rng = random.Random(seed)
    if seed % 10 == 0:
        return rng.randbytes(PAGE)
    unit = rng.randbytes(rng.choice([8, 50, 700]))
    common = random.Random(seed % 7).randbytes(rng.choice([0, 2000]))
    return (common + unit * (PAGE // len(unit) + 1))[:PAGE]

def texts(first, last):
    return b"".join(map(text, range(first, last)))

def address(region):
    return ctypes.addressof(ctypes.c_char.from_buffer(region))

region = mmap.mmap(-1, PAGES * PAGE, mmap.MAP_PRIVATE)
region[:] = texts(0, PAGES)
"""


def run(box, code):
    outcome = box.run(code)
    assert outcome.status == "ok", outcome.stderr
    return outcome.stdout


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def run_and_shrink(box, code):
    printed = run(box, code)
    passes = box._counts().whole_passes
    wait_until(lambda: box._counts().whole_passes > passes)
    return printed


def paged_sandbox(preload=()):
    with warnings.catch_warnings():
        warnings.simplefilter("error", SandboxWarning)
        try:
            return Sandbox(preload=preload, seconds=60)
        except SandboxWarning as warning:
            pytest.skip(str(warning))


def process_of(box, role):
    (process,) = (id for name, id in roles(box._place.template.process.pid) if name == role)
    return process


@pytest.fixture
def box():
    """Most of `region` is absent."""
    with paged_sandbox() as sandbox:
        run_and_shrink(sandbox, PRELUDE)
        assert sandbox._counts().absent_pages > 0.9 * PAGES
        yield sandbox


def test_the_kernel_agrees_that_the_pages_are_gone():
    with paged_sandbox(preload=["colorsys"]) as box:
        run_and_shrink(box, "words = [f'word {n}' for n in range(200_000)]")
        totals = Path(f"/proc/{process_of(box, 'worker')}/smaps_rollup").read_text().split()
        assert int(totals[totals.index("Private_Dirty:") + 1]) < 1000
        run(box, "assert words == [f'word {n}' for n in range(200_000)]")


USES = {
    "reading": "assert region[:] == texts(0, PAGES)",
    "a system call that reads": """
with open("copy", "wb", buffering=0) as file:
    assert file.write(region) == PAGES * PAGE
assert open("copy", "rb").read() == texts(0, PAGES)
""",
    "a system call that writes": """
with open("/dev/zero", "rb", buffering=0) as file:
    file.readinto(memoryview(region)[PAGE + 5 : 3 * PAGE - 5])
assert region[: 3 * PAGE] == texts(0, 2)[: PAGE + 5] + bytes(2 * PAGE - 10) + text(2)[-5:]
""",
    "fork": """
if not os.fork():
    os._exit(region[:] != texts(0, PAGES))
assert os.wait()[1] == 0
""",
    "fork behind the C library's back": """
clone = {"x86_64": 56, "aarch64": 220}[os.uname().machine]
if not ctypes.PyDLL(None).syscall(clone, 17, 0, 0, 0, 0):
    os._exit(region[:] != texts(0, PAGES))
assert os.wait()[1] == 0
""",
    "subprocess": "assert subprocess.check_output(['sh', '-c', 'echo a | cat']) == b'a\\n'",
    "madvise": """
region.madvise(mmap.MADV_DONTNEED, 3 * PAGE, 500 * PAGE)
assert region[:] == texts(0, 3) + bytes(500 * PAGE) + texts(503, PAGES)
""",
    "mmap over it": """
middle = ctypes.c_void_p(address(region) + 3 * PAGE)
fixed = 0x10 | mmap.MAP_PRIVATE | mmap.MAP_ANON
assert libc.mmap(middle, 500 * PAGE, 3, fixed, -1, 0) == middle.value
assert region[:] == texts(0, 3) + bytes(500 * PAGE) + texts(503, PAGES)
""",
    "munmap": """
region.close()
region = mmap.mmap(-1, PAGES * PAGE, mmap.MAP_PRIVATE)
region[0] = 1
assert region[1:] == bytes(PAGES * PAGE - 1)
""",
    "mremap": """
before = address(region)
region.resize(64 * PAGES * PAGE)
assert address(region) != before
region.resize(2 * PAGES * PAGE)
assert region[:] == texts(0, PAGES) + bytes(PAGES * PAGE)
""",
    "mprotect": """
for rights in (0, 1):
    assert libc.mprotect(ctypes.c_void_p(address(region) + 7 * PAGE), 99 * PAGE, rights) == 0
assert region[:] == texts(0, PAGES)
""",
}


@pytest.mark.parametrize("use", USES)
def test_absent_pages_survive(box, use):
    digest = "import hashlib; print(hashlib.md5(region).hexdigest())"
    assert run_and_shrink(box, f"{USES[use]}\n{digest}") == run(box, digest)


@pytest.mark.parametrize("use", ["madvise", "mmap over it", "munmap"])
def test_discarded_pages_stay_discarded_through_a_pass(box, use):
    action, _, check = USES[use].strip().rpartition("\n")
    run_and_shrink(box, action)
    run(box, check)


spare_core = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
AWAIT_PAGES = """
def await_pages(pages):
    "Asks the kernel which are back, and touches none."
    present = ctypes.create_string_buffer(PAGES)
    while not all(present.raw[page] & 1 for page in pages):
        assert libc.mincore(ctypes.c_void_p(address(region)), PAGES * PAGE, present) == 0
        time.sleep(0.01)
"""


@spare_core
def test_a_walk_is_prefetched(box):
    run_and_shrink(box, AWAIT_PAGES)
    run(box, "for page in (501, 502): region[page * PAGE]\nawait_pages([503, 504])")


@spare_core
def test_a_habit_is_prefetched(box):
    scattered = random.Random(0).sample(range(PAGES), 200)
    run_and_shrink(box, AWAIT_PAGES + f"for page in {scattered}: region[page * PAGE] ^= 1")
    run(box, f"await_pages({scattered})")


def test_unmapping_while_pages_are_prefetched(box):
    code = """
for page in random.sample(range(PAGES), PAGES // 2):
    assert libc.munmap(ctypes.c_void_p(address(mine) + page * PAGE), PAGE) == 0
"""
    run(box, "contents, used = texts(0, PAGES), []")
    for _ in range(5):
        run_and_shrink(
            box, "mine = mmap.mmap(-1, PAGES * PAGE, mmap.MAP_PRIVATE); mine[:] = contents"
        )
        run_and_shrink(box, "used.append(mine); mine[::PAGE] = bytes(PAGES)")
        run(box, code)
    run(box, USES["reading"])


LOOKS = {
    "itself": "os.sched_getaffinity(0)",
    "a thread": "ThreadPoolExecutor(1).submit(os.sched_getaffinity, 0).result()",
    "a command": "range(int(subprocess.check_output('nproc', env={'PATH': os.defpath})))",
}


@spare_core
@pytest.mark.parametrize("who", LOOKS)
def test_faults_leave_a_candidate_all_of_its_cores(box, who):
    run_and_shrink(box, "import subprocess; from concurrent.futures import ThreadPoolExecutor")
    cores = len(os.sched_getaffinity(0))
    check = f"assert len({LOOKS[who]}) == {cores}"
    run(box, f"for page in range(0, PAGES, 50): region[page * PAGE]; {check}")


@spare_core
def test_a_candidate_keeps_the_core_that_it_chose(box):
    core = max(os.sched_getaffinity(0))
    run_and_shrink(box, f"region[0]; os.sched_setaffinity(0, [{core}])")
    run(box, f"region[::PAGE]; assert os.sched_getaffinity(0) == {{{core}}}")


def test_a_shell_can_fork_while_its_children_exit(box):
    line = "echo a | cat | true | true | wc -l"
    run(box, f"import os\nfor _ in range(200): assert os.system({line!r}) == 0")


STRESS = """
def churn(seed):
    rng = random.Random(seed)
    seeds = [rng.getrandbits(30) for _ in range(100)]
    mine = mmap.mmap(-1, len(seeds) * PAGE, mmap.MAP_PRIVATE)
    mine[:] = b"".join(map(text, seeds))
    expected = lambda page: bytes(PAGE) if seeds[page] is None else text(seeds[page])
    while not stop:
        page, action = rng.randrange(len(seeds)), rng.random()
        assert mine[page * PAGE : (page + 1) * PAGE] == expected(page)
        if action < 0.1:
            libc.madvise(ctypes.c_void_p(address(mine) + page * PAGE), PAGE, mmap.MADV_DONTNEED)
            seeds[page] = None
        elif action < 0.12:
            seeds = (seeds + [None] * 100)[: rng.randrange(50, 200)]
            mine.resize(len(seeds) * PAGE)
        elif action < 0.13:
            helper = threading.Thread(target=text, args=(1,))
            helper.start()
            helper.join()
        else:
            # Without the GIL, so that the threads really write at once.
            seeds[page] = rng.getrandbits(30)
            ctypes.memmove(address(mine) + page * PAGE, text(seeds[page]), PAGE)
        time.sleep(rng.choice([0, 0, 0.004]))
    assert mine[:] == b"".join(map(expected, range(len(seeds))))
    finished.append(seed)

stop, finished = False, []
threads = [threading.Thread(target=churn, args=(random.getrandbits(30),)) for _ in range(4)]
for thread in threads:
    thread.start()
"""


def test_threads_that_write_while_pages_are_taken_lose_nothing():
    def stress(box):
        with box:
            run(box, PRELUDE + STRESS)
            for round in range(12):
                # Half of the passes are cut short by the next run.
                check = f"assert region[{round} * PAGE :][:PAGE] == text({round})"
                run_and_shrink(box, check) if round % 2 else run(box, check)
                time.sleep(random.uniform(0.03, 0.06))
            run(box, "stop = True\nfor thread in threads: thread.join()")
            assert run(box, "print(len(finished), region[:] == texts(0, PAGES))") == "4 True\n"
            return box._counts().faults

    with ThreadPoolExecutor(3) as threads:
        assert min(threads.map(stress, [paged_sandbox() for _ in range(3)])) > 100


WITNESS = """
def witness():
    while not os.path.exists("go"):
        time.sleep(0.01)
    # One system call, so that no other absent page can be what stops it.
    os.write(evidence, view)

evidence, view = os.open("evidence", os.O_CREAT | os.O_WRONLY), memoryview(region)[PAGE : 2 * PAGE]
print(os.getcwd(), end="")
"""


@pytest.mark.parametrize("victim", ["pager", "image"])
def test_when_the_pager_dies_its_sandboxes_fail_loudly(victim):
    with paged_sandbox(preload=["bisect"]) as box:
        run_and_shrink(box, PRELUDE)
        killer = threading.Timer(0.3, os.kill, (process_of(box, victim), signal.SIGKILL))
        killer.start()
        with pytest.raises(SandboxError, match="the pager died"):
            box.run("time.sleep(30)")
        run_and_shrink(box, "assert 'region' not in dir(); kept = 1")
        assert run(box, "print(kept)") == "1\n"


def test_without_its_pager_a_sandbox_never_reads_zeros():
    with paged_sandbox(preload=["heapq"]) as box:
        folder = Path(run_and_shrink(box, PRELUDE + WITNESS))
        run_and_shrink(box, "threading.Thread(target=witness).start()")
        time.sleep(0.3)
        os.kill(process_of(box, "pager"), signal.SIGKILL)
        (folder / "go").touch()
        time.sleep(0.5)
        assert (folder / "evidence").read_bytes() == b""
        assert Path(f"/proc/{process_of(box, 'worker')}/status").read_text().count("VmRSS")
        with pytest.raises(SandboxError, match="the pager died"):
            box.run("pass")


def test_a_candidate_that_breaks_its_paging_pays_alone(box):
    with paged_sandbox() as vandal:
        run(vandal, "import os; os.kill(int(open('/proc/thread-self/children').read()), 9)")
        wait_until(lambda: select.select([vandal._place.session._keeper], [], [], 0)[0])
        outcome = vandal.run("pass")
        assert outcome.status == "crashed" and "the pager killed" in outcome.stderr
    run(box, USES["reading"])


@pytest.mark.parametrize(
    "without", [("capabilities",), ("unshare",), ("unshare", "landlock")], ids=str
)
def test_paging_works_under_every_kind_of_isolation(without):
    script = f"""
import time
box = Sandbox(preload=(), require_isolation=False)
if not box.compressed:
    print("no userfaultfd")
    raise SystemExit(77)
box.run({PRELUDE!r})
while not box._counts().whole_passes:
    time.sleep(0.01)
print(box._counts().absent_pages > {PAGES // 2}, box.run({USES["fork"]!r}).status)
"""
    assert on_host(script, without).stdout == "True ok\n"


def test_without_userfaultfd_it_runs_uncompressed_and_says_so():
    script = "box = Sandbox(preload=()); print(box.compressed, box.run('print(1)').stdout, end='')"
    done = on_host(script, without=("userfaultfd",))
    assert done.stdout == "False 1\n"
    assert "SandboxWarning: sandboxes run uncompressed: userfaultfd" in done.stderr
