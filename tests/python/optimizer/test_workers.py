"""The validator on a GPU that misbehaves, the archive, and the report."""

import contextlib
import os
import signal
import sqlite3
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from runs import children, is_running, outcomes, rows
from support import PAVO, TUNED, pavo, wait_until, write_kernel


@pytest.fixture
def command(tmp_path):
    path = write_kernel(tmp_path / "double.py", TUNED)
    return ["optimize", path, "--shape=N=1048576", "-o", tmp_path / "fast.py"]


def test_the_gpus_clock_decides_and_the_winner_is_measured_again(driver, command, archive):
    done = driver.pavo(*command)
    assert "measured again at 1024.0 us, 4.00x" in done.stdout and "estimate" not in done.stdout
    assert "4] = 1)" in command[-1].read_text() and rows(archive, "runs")[0]["card"] == "Mock GPU"


@pytest.mark.parametrize(
    ("mishap", "outcome", "message"),
    [
        ("hang", "timed-out", "within 5 seconds"),
        ("abort", "crashed", "Aborted"),
        ("fault", "crashed", "CUDA_ERROR_OTHER"),
        ("instant", "implausible", "under the roofline"),
        ("scribble", "wrong", "changed the input `x`"),
        ("tire", "wrong", "wrong output while timed: y[0] is 0"),
    ],
)
def test_a_mishap_costs_one_candidate(mishap, outcome, message, driver, command, archive):
    done = driver.pavo(*command, "--timeout=5", "--workers=1", MOCK_CUDA_MISHAP=f"32 {mishap}")
    (unlucky,) = (row for row in rows(archive) if row["plan"] == "constants:WARPS=1")
    assert unlucky["outcome"] == outcome and message in unlucky["message"]
    assert done.returncode == 0 and "4] = 2)" in command[-1].read_text()


def test_an_original_that_hangs_is_an_error(driver, command):
    done = driver.pavo(*command, "--timeout=2", MOCK_CUDA_MISHAP="128 hang")
    assert done.returncode == 2 and "raise --timeout" in done.stderr and not command[-1].exists()


def test_resume_after_kill_loses_nothing(driver, command, archive):
    stuck = os.environ | driver.environment | {"MOCK_CUDA_MISHAP": "32 hang"}
    run = subprocess.Popen([PAVO, *map(str, command), "--workers=1"], env=stuck)
    wait_until(lambda: any(row["plan"] == "constants:WARPS=1" for row in rows(archive)))
    workers = children(run.pid)
    run.send_signal(signal.SIGKILL)
    run.wait()
    assert workers
    wait_until(lambda: not any(map(is_running, workers)))
    before = rows(archive)
    assert before[-1]["outcome"] == "pending" and not command[-1].exists()

    done = driver.pavo(*command, "--resume")
    after = rows(archive)
    assert "resumed" in done.stdout and after[: len(before) - 1] == before[:-1]
    assert len({row["plan"] for row in after}) == len(after) and set(outcomes(archive)) == {
        "passed"
    }
    assert len(rows(archive, "runs")) == 1 and "4] = 1)" in command[-1].read_text()


def test_resume_never_takes_another_kernels_run(driver, command, archive):
    driver.pavo(*command, "--attempts=1")
    command[1].write_text(command[1].read_text().replace("2 * pv", "3 * pv"))
    assert "no run of this kernel" in driver.pavo(*command, "--resume", "--attempts=1").stderr
    assert len(rows(archive, "runs")) == 2


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA user_version = 2", "has version 2"),
        ("PRAGMA application_id = 7", "is not an archive"),
        (None, "not a database"),
    ],
)
def test_a_strange_archive_is_refused_and_left_alone(sql, message, command, archive):
    command += ["--device=cpu", "--attempts=0"]
    pavo(*command)
    if sql is None:
        archive.write_text("some notes of the user's, " * 10)
    else:
        with contextlib.closing(sqlite3.connect(archive)) as database:
            database.execute(sql)
    saved = archive.read_bytes()
    for done in (pavo(*command), pavo("report", "--list")):
        assert done.returncode == 2 and message in done.stderr
    assert archive.read_bytes() == saved


def test_an_archive_of_version_1_opens_whole(tmp_path, archive):
    """archive_v1.sql is what the first release wrote, and never changes."""
    with contextlib.closing(sqlite3.connect(archive)) as database:
        database.executescript((Path(__file__).parent / "archive_v1.sql").read_text())
    assert "double at N=10000000: 6.86x estimated" in pavo("report", "--list").stdout
    assert pavo("report", "-o", tmp_path / "run.html").returncode == 0
    assert "fallback=double_plain" in Page((tmp_path / "run.html").read_text()).text


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_report_shows_speeds_diffs_and_counterexamples(driver, tmp_path, archive):
    assert "there is no archive" in pavo("report").stderr
    source = TUNED.replace("y.tile(i * size", "y.tile(i * min(size, 512)")
    path = write_kernel(tmp_path / "double.py", source.replace("= 4):", "= 4):  # <script>"))
    driver.pavo("optimize", path, "--shape=N=1048576", "-o", tmp_path / "fast.py")
    assert {"passed", "refuted"} <= set(outcomes(archive))

    assert pavo("report", "-o", tmp_path / "run.html").returncode == 0
    page = Page((tmp_path / "run.html").read_text())
    assert page.tags.count("circle") == page.tags.count("details") == len(rows(archive))
    assert "ins" in page.tags and "script" not in page.tags and "# <script>" in page.text
    assert "smallest case" in page.text and "% of the roofline" in page.text
    assert "double at N=1048576" in pavo("report", "--list").stdout
    assert "no such run" in pavo("report", "7").stderr
    assert "would replace" in pavo("report", "-o", archive).stderr
