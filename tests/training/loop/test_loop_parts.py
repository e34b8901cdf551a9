"""The parts of `pavo train`, without a cluster."""

import json
import math

import pytest

pytest.importorskip("pavo.train._analysis")
pytest.importorskip("ray")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
from pavo import ArgumentError, DeviceError  # noqa: E402
from pavo.train._loop import models  # noqa: E402
from pavo.train._loop.actors import choose_device  # noqa: E402
from pavo.train._loop.checkpoints import Checkpoints  # noqa: E402
from pavo.train._loop.generator import Generator  # noqa: E402
from pavo.train._loop.rollout import Rollout, set_advantages  # noqa: E402
from pavo.train._loop.run import tasks_of_batch  # noqa: E402
from pavo.train._loop.settings import Layout, Seat, Settings, read_plan, read_tasks  # noqa: E402
from pavo.train._loop.trainer import Trainer, policy_loss  # noqa: E402


@pytest.fixture
def actors(tiny_model, monkeypatch):
    monkeypatch.setattr("ray.get", lambda reference: reference())
    trainer, generator = Trainer(), Generator()
    trainer.load(str(tiny_model), "cpu", 1e-2, None)
    generator.load(str(tiny_model), "cpu")

    def draw():
        prompts = ["a", "a longer prompt than that", [{"role": "user", "content": "hello"}]]
        return generator.generate(prompts, 12, 0, (7, lambda: trainer.weights()))

    return trainer, draw


def test_the_trainer_and_the_generator_agree_on_probabilities(actors):
    trainer, draw = actors
    for _ in range(2):
        rollouts = draw()
        for rollout, now in zip(rollouts, trainer.log_probabilities(rollouts), strict=True):
            assert rollout.version == 7
            assert now.tolist() == pytest.approx(rollout.log_probabilities, abs=1e-4)
        rollouts[0].advantage = 1
        trainer.update(rollouts, 36)


def test_an_update_favours_the_better_reply(actors):
    trainer, draw = actors
    good, bad, _ = draw()
    good.advantage, bad.advantage = 1, -1
    assert trainer.update([good, bad], 24) > 0
    after = [each.sum().item() for each in trainer.log_probabilities([good, bad])]
    assert after[0] > sum(good.log_probabilities) and after[1] < sum(bad.log_probabilities)


def test_a_resumed_trainer_makes_the_same_update(actors, tiny_model, tmp_path):
    trainer, draw = actors
    rollouts = draw()
    rollouts[0].advantage = 1
    trainer.update(rollouts, 36)
    trainer.save(tmp_path)
    resumed = Trainer()
    resumed.load(str(tiny_model), "cpu", 1e-2, tmp_path)
    rollouts[1].advantage = -1
    for each in (trainer, resumed):
        each.update(rollouts, 36)
    assert all(map(torch.equal, trainer._model.parameters(), resumed._model.parameters()))


def test_stale_tokens_are_weighted_by_a_capped_ratio():
    now = torch.tensor([0.2, 0.1, 0.9]).log().requires_grad_()
    policy_loss(now, torch.tensor([0.2, 0.4, 0.1]).log(), 3.0).backward()
    assert now.grad.tolist() == pytest.approx([-3, -0.75, -6])


def test_advantages_are_relative_to_the_group():
    rollouts = [Rollout([], [], [], "", 0, reward) for reward in (1, 0, 5, 5)]
    set_advantages(rollouts, 2)
    half = math.sqrt(0.5)
    assert [each.advantage for each in rollouts] == pytest.approx([half, -half, 0, 0])


def test_each_pass_takes_every_task_once(tmp_path):
    tasks = [{"prompt": str(number)} for number in range(5)]
    settings = Settings("model", tmp_path, 9, batch=4, group_size=2)
    order = [task["prompt"] for step in range(5) for task in tasks_of_batch(tasks, settings, step)]
    assert order[::2] == order[1::2] and order[:10] != order[10:]
    assert sorted(order[:10:2]) == sorted(order[10::2]) == list("01234")


def test_a_checkpoint_that_was_cut_short_is_not_seen(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    for steps in (1, 2):
        (checkpoints.begin() / "weights").write_text(str(steps))
        checkpoints.commit({"version": 1, "steps": [{}] * steps})
    (checkpoints.begin() / "weights").write_text("half")
    folder, record = checkpoints.newest()
    assert (folder / "weights").read_text() == "2" and len(record["steps"]) == 2
    assert [each.name for each in tmp_path.glob("step-*")] == ["step-2"]
    with pytest.raises(ArgumentError, match="another run"):
        Checkpoints(tmp_path)
    (folder / "run.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(ArgumentError, match="of version 1"):
        checkpoints.newest()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"prompt": "a"}\n{"promt": "b"}', ":2: a task needs a `prompt`"),
        ("\n\nprompt", ":3: this is not JSON"),
        ('{"prompt": "a", "test": "assert 0"}', ":1: `test` should probably be `tests`"),
        ('{"prompt": "a", "tests": {"inputs": []}}', ":1: `tests` must be Python source"),
        ('{"prompt": "a", "alpha": 2}', ":1: `alpha` must be a number"),
        ("", "has no tasks"),
    ],
)
def test_bad_tasks_are_named(tmp_path, text, cause):
    (tmp_path / "tasks").write_text(text)
    with pytest.raises(ArgumentError, match=cause):
        read_tasks(str(tmp_path / "tasks"))


def test_a_model_that_is_not_there(tmp_path):
    with pytest.raises(ArgumentError, match="cannot load the model"):
        models.load(str(tmp_path), "cpu", torch.float32)


def test_a_plan_that_the_cluster_cannot_place_is_refused():
    layout = Layout((Seat("H800"),), (Seat("H20"),) * 2)
    h800, h20 = ({"GPU": 1, f"accelerator_type:{card}": 1} for card in ("H800", "H20"))
    assert choose_device(None, layout, [h800, h20, h20]) == "cuda"
    assert choose_device("cpu", layout, [{}]) == choose_device(None, Layout(), [{}]) == "cpu"
    with pytest.raises(DeviceError, match="needs 2 H20, .* have 1"):
        choose_device(None, layout, [h800, h800, h20])
    with pytest.raises(DeviceError, match="needs 3 of the cluster's GPUs, and it has 1"):
        choose_device(None, layout, [h800])


def test_a_plan_that_may_split_the_model_is_refused(tmp_path):
    plan = {"version": 1, "whole_copies": False, "training": {"stages": []}, "generation": []}
    (tmp_path / "plan").write_text(json.dumps(plan))
    with pytest.raises(ArgumentError, match="plan with --whole-copies"):
        read_plan(str(tmp_path / "plan"))
