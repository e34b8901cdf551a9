"""A candidate reaches nothing outside its folder. Every target here is the test's own."""

import fcntl
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pavo.train._sandbox import Sandbox
from sandbox_hosts import on_host

TRY_ALL = """
import json, os
os.environ["PAVO_TEST_SECRET"] = "hunter2"
try:
    box = Sandbox(preload=())
except SandboxError as error:
    print(error)
    raise SystemExit(77)
box.run("import os, socket, subprocess")
print(json.dumps([box.run(code).status for code in {codes!r}]))
"""
ALLOWED = [
    "open('mine', 'w').write('x'); os.mkdir('sub'); os.rename('mine', 'sub/mine')",
    "import tempfile; tempfile.TemporaryFile().write(b'x')",
    "subprocess.run(['true'], stdout=subprocess.DEVNULL, check=True)",
    "import asyncio; asyncio.run(asyncio.sleep(0))",
]


@pytest.mark.parametrize("without", [(), ("capabilities",), ("unshare",), ("landlock",)], ids=str)
def test_nothing_outside_is_reached(tmp_path, without):
    victim = tmp_path / "victim"
    victim.write_text("intact")
    before = victim.stat()
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(str(tmp_path / "stream"), family=socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        udp.bind(("127.0.0.1", 0))
        datagrams.bind(str(tmp_path / "datagrams"))
        forbidden = [
            f"open('{victim}', 'w')",
            f"open('{tmp_path}/new', 'w')",
            f"os.truncate('{victim}', 0)",
            f"os.remove('{victim}')",
            f"os.chmod('{victim}', 0o777)",
            f"os.utime('{victim}', (0, 0))",
            f"os.symlink('{victim}', 'soft'); open('soft', 'w')",
            f"os.link('{victim}', 'hard'); open('hard', 'w')",
            f"subprocess.run('echo x > {victim}', shell=True, check=True)",
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect('{stream.getsockname()}')",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{tmp_path}/datagrams')",
            f"os.kill({bystander.pid}, 0)",
            f"open('/proc/{bystander.pid}/environ').read()",
            f"os.setpriority(os.PRIO_PROCESS, {bystander.pid}, 19)",
            "os.listdir('..')",
            "os.environ['PAVO_TEST_SECRET']",
        ]
        codes = forbidden + ALLOWED
        statuses = json.loads(on_host(TRY_ALL.format(codes=codes), without).stdout)
    expected = dict.fromkeys(forbidden, "error") | dict.fromkeys(ALLOWED, "ok")
    assert dict(zip(codes, statuses, strict=True)) == expected
    assert victim.read_text() == "intact" and victim.stat().st_ctime_ns == before.st_ctime_ns


def test_without_isolation_it_refuses_unless_told_otherwise():
    script = """
try:
    Sandbox(preload=())
except SandboxError as error:
    print(error)
box = Sandbox(preload=(), require_isolation=False)
print(box.isolation, box.run("while True: pass", 0.2).status, box.run("pass").status)
"""
    done = on_host(script, without=("unshare", "landlock"))
    refusal, ran = done.stdout.splitlines()
    assert "unshare: Operation not permitted" in refusal and "require_isolation=False" in refusal
    assert ran == "none timeout ok"
    assert "SandboxWarning: this machine cannot isolate" in done.stderr


def test_write_is_not_led_outside_by_a_link(tmp_path):
    victim = tmp_path / "victim"
    victim.write_text("intact")
    with Sandbox(preload=()) as box:
        box.run(f"import os; os.symlink('{victim}', 'file'); os.symlink('{tmp_path}', 'folder')")
        box.write("file", "new")
        with pytest.raises(NotADirectoryError):
            box.write("folder/victim", "new")
        assert box.run("print(open('file').read())").stdout == "new\n"
    assert victim.read_text() == "intact"


def test_a_killed_owner_leaves_no_process_and_no_folder(tmp_path):
    lock = tmp_path / "lock"
    lock.touch()
    daemon = f"""
import fcntl, os, time
held = open('{lock}')
fcntl.flock(held, fcntl.LOCK_EX)
if not os.fork():
    os.setsid()
    time.sleep(60)
print(os.getcwd(), end='')
"""
    script = f"""
import os
from pavo.train._sandbox import Sandbox
box = Sandbox(preload=())
print(box.run({daemon!r}).stdout, flush=True)
os.kill(os.getpid(), 9)
"""
    printed = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)
    folder = Path(printed.stdout.strip())
    assert "pavo-sandboxes-" in folder.parent.name
    deadline = time.monotonic() + 30
    with lock.open() as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                assert not os.path.exists(folder.parent)
                return
            except (BlockingIOError, AssertionError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
