"""`pavo train` on a local Ray cluster."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

for package in ("pavo.train._analysis", "ray", "transformers"):
    pytest.importorskip(package)

PAVO = shutil.which("pavo", path=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
TASKS = Path(__file__).parents[3] / "examples/train/tasks.py"
CLUSTER = """
version = 1
model = "{model}"
batch = 16
group_size = 4
prompt_tokens = 90
staleness = 2
reward_time = "0 s"
lengths = {{observed = [3]}}
nodes = [{{card = "L4", gpus = 1, count = 3, network = "25 GB/s"}}]
"""


@pytest.fixture
def tasks(tmp_path):
    subprocess.run([sys.executable, TASKS, tmp_path], check=True)
    few = (tmp_path / "held_out.jsonl").read_text().splitlines()[:4]
    (tmp_path / "held_out.jsonl").write_text("\n".join(few))
    return tmp_path / "train.jsonl"


def descendants(process):
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            for child in map(int, (thread / "children").read_text().split()):
                yield child
                yield from descendants(child)


def kill_one(role, root):
    for process in descendants(root):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{process}/cmdline").read_text().startswith(f"ray::{role}"):
                return os.kill(process, signal.SIGKILL)
    pytest.fail(f"the run has no {role}")


def listening_addresses(root):
    """As the kernel spells them."""
    sockets = set()
    for process in (root, *descendants(root)):
        with contextlib.suppress(OSError):
            sockets |= {os.readlink(each) for each in Path(f"/proc/{process}/fd").iterdir()}
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    rows = [row for row in map(str.split, tables.splitlines()) if row[3] == "0A"]
    return {row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets}


def train(*arguments, kills=None):
    """`kills` maps the start of a line of output to the actor that dies when it first appears."""
    kills, lines = dict(kills or {}), []
    command = [PAVO, "train", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            for line in run.stdout:
                lines.append(line)
                if role := kills.pop(line.partition(":")[0], None):
                    addresses = listening_addresses(run.pid)
                    assert addresses and all(each.endswith("0100007F") for each in addresses)
                    kill_one(role, run.pid)
        except BaseException:
            run.send_signal(signal.SIGINT)
            raise
    assert run.returncode == 0 and not kills, "".join(lines)
    return "".join(lines)


def record_of(folder):
    (checkpoint,) = folder.glob("step-*")
    return json.loads((checkpoint / "run.json").read_text())


@pytest.mark.slow
def test_a_small_model_trains_through_the_deaths_of_its_actors(tasks, tmp_path):
    flags = "--batch=4", "--group-size=4", "--most-tokens=48", "--staleness=1", "--steps=4"
    output = train(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        tasks,
        *flags,
        *("--device=cpu", "--held-out", tmp_path / "held_out.jsonl", "-o", tmp_path / "run"),
        kills={"held out, after step 0": "Generator", "step 3": "Trainer"},
    )
    assert "a generator died" in output and "a trainer died" in output
    assert "resuming after step" in output and "held-out reward changed by" in output
    record = record_of(tmp_path / "run")
    ages = [step["rollouts_by_staleness"] for step in record["steps"]]
    assert len(ages) == 4 and all(sum(each) == 4 for each in ages)
    assert max(map(len, ages)) == 2
    assert any(step["gradient_norm"] > 0 for step in record["steps"])
    assert [each["step"] for each in record["evaluations"]] == [0, 4]


@pytest.mark.slow
def test_a_plan_runs_and_resumes(tiny_model, tasks, tmp_path):
    (tmp_path / "cluster.toml").write_text(CLUSTER.format(model=tiny_model))
    command = [PAVO, "cluster", "plan", tmp_path / "cluster.toml", "--json", "--whole-copies"]
    plan = json.loads(subprocess.check_output(command))
    # So that gradients are summed, whatever the planner makes of so small a model.
    plan["training"]["data"] = 2
    plan["generation"][0]["replicas"] = 1
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    arguments = tiny_model, tasks, "--plan", tmp_path / "plan.json", "-o", tmp_path / "run"

    train(*arguments, "--device=cpu", "--steps=4")
    first = record_of(tmp_path / "run")["steps"]
    assert [sum(step["rollouts_by_staleness"]) for step in first] == [16] * 4
    assert max(len(step["rollouts_by_staleness"]) for step in first) <= 3

    assert "resuming after step 4" in train(
        *arguments, "--device=cpu", "--steps=6", "--staleness=0"
    )
    steps = record_of(tmp_path / "run")["steps"]
    assert steps[:4] == first
    assert [step["rollouts_by_staleness"] for step in steps[4:]] == [[16], [16]]

    command = [PAVO, "train", *arguments, "--steps=7", "--seed=1"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 2 and "whose seed was 0, not 1" in refused.stderr
