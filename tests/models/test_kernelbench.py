"""`pavo bench kernelbench`, on tasks of our own."""

import json
import math
import multiprocessing
import shutil
import subprocess

import pytest
import torch
from pavo._bench.kernelbench import pool
from pavo._models.compare import difference

TASK = """import time, torch
class Model(torch.nn.Module):
    def forward(self, x):
        return {}
def get_inputs(): return [torch.rand(5, 40)]
def get_init_inputs(): return []
"""
TASKS = {
    "level1/1_softmax": "x.softmax(1)",
    "level1/2_sort": "x.sort().values",
    "level1/10_constant": "x.clamp(1, 1)",
    # Its capture differs from what it computes, but only for negative inputs.
    "level2/1_two_faced": "x.abs() if torch.compiler.is_exporting() else x + 0",
    "level2/2_dropout": "torch.nn.functional.dropout(x)",
    "level2/3_two_rates": "torch.dropout(x, 0.2 if torch.compiler.is_exporting() else 0.6, True)",
    "level2/4_in_place": "x.mul_(2) + 1",
    "level3/1_endless": "time.sleep(600)",
}


@pytest.fixture
def bench(tmp_path):
    for name, expression in TASKS.items():
        path = tmp_path / f"KernelBench/{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(TASK.format(expression))
    command = [shutil.which("pavo"), "bench", "kernelbench", tmp_path, "--workers", "1"]
    return lambda *flags: subprocess.run(
        [*command, *flags], capture_output=True, text=True, cwd=tmp_path
    )


def test_shards_resume_and_report(bench, tmp_path):
    results = tmp_path / "kernelbench.jsonl"
    first = bench("--shard", "1/2")
    assert first.returncode == 0, first.stderr
    results.write_text(results.read_text() + '\n{"task": "level1/2_so')

    second = bench()
    progress, summary = second.stdout.split("\n\n")
    assert second.returncode == 1
    assert {line.partition(":")[0] for line in progress.splitlines()} == {
        "level1/2_sort",
        "level2/1_two_faced",
        "level2/3_two_rates",
    }
    for part in (
        "level1: 3 tasks, 2 proved, 2 valid",
        "level2: 4 tasks, 4 proved, 2 valid",
        "2_sort: unsupported: `aten.sort",
        "1_two_faced: wrong: on signed inputs",
        "3_two_rates: wrong: with dropout, its",
        "with a constant output:\n  level1/10_constant",
    ):
        assert part in summary
    assert json.loads(results.read_text().splitlines()[-1])["version"] == 1


def test_a_hang_costs_one_task(bench):
    assert "1_endless: timed-out" in bench("--level", "3", "--timeout", "1").stdout


def test_tasks_wait_for_memory():
    pipes = [multiprocessing.Pipe() for _ in range(3)]
    running = [
        pool._Running(None, ours, None, math.inf, wanted)
        for (ours, _), wanted in zip(pipes, (6, 20, 4), strict=True)
    ]
    pool._admit(running, 10, 1)
    assert [theirs.poll() for _, theirs in pipes] == [True, False, True]
    pool._admit(running[1:2], 10, 1)
    assert pipes[1][1].poll() and running[1].deadline < math.inf


def test_leaves_another_file_alone(bench, tmp_path):
    (tmp_path / "notes").write_text("mine")
    result = bench("--results", "notes")
    assert result.returncode == 2
    assert "notes:1 is no result" in result.stderr
    assert (tmp_path / "notes").read_text() == "mine"


def test_one_wrong_element_is_seen():
    exact = torch.rand(1 << 16, generator=torch.Generator().manual_seed(0)) * 1e-6
    eager = exact.bfloat16()
    assert difference(eager, eager, exact) is None
    assert "overall" in difference(torch.zeros_like(eager), eager, exact)
    assert "at worst" in difference(eager.index_fill(0, exact.argmax(), 0), eager, exact)
    assert "finite" in difference(eager.index_fill(0, exact.argmax(), torch.nan), eager, exact)
