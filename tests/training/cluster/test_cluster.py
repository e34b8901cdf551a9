"""`pavo cluster`, as a user meets it. The planner's quality is tested in planner_test.cpp."""

import json
from xml.etree import ElementTree

import pytest
from clusters import PAVO, cluster, example, plan


def test_the_example_trains_on_arithmetic_and_generates_on_bandwidth(tmp_path):
    found = plan(example(tmp_path))
    h800, h20 = found["nodes"]
    assert h800["training"] > 0 and h20["training"] == 0 and h20["generating"] == 32
    assert sum(stage["layers"] for stage in found["training"]["stages"]) == 28
    assert sum(team["share"] for team in found["generation"]) == pytest.approx(1)
    assert found["cost_per_hour"] == pytest.approx(32 * (5.28 + 1.85))
    assert found["cost_per_step"] == pytest.approx(228.16 * found["step_seconds"] / 3600)
    simulated = found["simulated"]
    assert found["tokens_per_second"] == pytest.approx(simulated["tokens_per_second"], rel=0.1)
    assert simulated["greatest_staleness"] <= 4


def test_the_report_has_a_timeline(tmp_path):
    done = cluster("plan", example(tmp_path), "--timeline", tmp_path / "time line.svg")
    assert "bottleneck: " in done.stdout and "simulated steps" in done.stdout
    picture = ElementTree.parse(tmp_path / "time line.svg").getroot()
    assert {"training", "weights"} <= set(picture.itertext())


def test_renting_keeps_to_the_budget_or_reaches_the_target(tmp_path):
    path = example(tmp_path)
    rented = plan(path, "--budget", 120)
    assert rented["cost_per_hour"] <= 120
    target = 0.7 * rented["tokens_per_second"]
    cheaper = plan(path, "--target-throughput", target)
    assert cheaper["tokens_per_second"] >= target
    assert cheaper["cost_per_hour"] < rented["cost_per_hour"]


def test_slow_rewards_and_slow_links_are_counted(tmp_path):
    def seconds(*changes):
        return plan(example(tmp_path, ("staleness = 4", "staleness = 0"), *changes))["step_seconds"]

    plain = seconds()
    assert seconds(('"2 s"', '"102 s"')) == pytest.approx(plain + 100, abs=5)
    assert plan(example(tmp_path, ('"2 s"', '"30 min"')))["bottleneck"] == "reward"
    assert seconds(('"1.5 GB/s"', '"150 MB/s"')) > plain + 50


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('card = "H20"', 'card = "H21"', "there is no card `H21`"),
        ('network = "25 GB/s"', 'network = "25 GB"', "`GB` is not a unit"),
        ('reward_time = "2 s"', "reward_time = 2", "2 has no unit"),
        ("staleness = 4", "stalenes = 4", "`staleness`"),
        ("sigma = 0.8", "sigma = nan", "`sigma` must be a number"),
        ("batch = 2048", "batch = 0", "`batch` must be a whole number"),
        ("group_size = 16", "group_size = 15", "must divide the batch"),
        ("version = 1", "version = 2", "of version 1"),
        ('model = "qwen_7b.json"', 'model = "absent.json"', "there is no file"),
        ("median = 4000", "median = = 4000", "this is not TOML"),
    ],
)
def test_a_mistake_is_shown_with_its_line(tmp_path, old, new, cause):
    path = example(tmp_path, (old, new))
    line = path.read_text().splitlines().index(new) + 1
    done = cluster("plan", path)
    assert done.returncode == 2
    assert cause in done.stderr and f"{path}:{line}:" in done.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"num_hidden_layers": 1000, "hidden_size": 14336}, "does not fit in any node"),
        ({"num_hidden_layers": 1000, "intermediate_size": 10000}, "training needs"),
        ({"num_experts": 64}, "no costs for a model with `num_experts`"),
        ({"ssm_state_size": 128}, "no costs for a model with `ssm_state_size`"),
        ({"hidden_size": "wide"}, "`hidden_size` must be a whole number"),
    ],
)
def test_a_model_that_cannot_be_planned_is_refused(tmp_path, change, cause):
    path = example(tmp_path, ("count = 4", "count = 1"), ("count = 4", "count = 1"))
    config = tmp_path / "qwen_7b.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    done = cluster("plan", path)
    assert done.returncode == 2 and cause in done.stderr and "--> " in done.stderr


@pytest.mark.parametrize("name", ["h800_h20.toml", "qwen_7b.json"])
def test_the_timeline_never_replaces_an_input(tmp_path, name):
    path = example(tmp_path)
    before = (tmp_path / name).read_text()
    assert cluster("plan", path, "--timeline", tmp_path / name).returncode == 2
    assert (tmp_path / name).read_text() == before


def test_whole_copies_fit_on_one_gpu_each(tmp_path):
    short = ("median = 4000", "median = 500"), ("most = 16384", "most = 2000")
    found = plan(example(tmp_path, ("qwen_7b", "qwen_1.5b"), *short), "--whole-copies")
    (stage,) = found["training"]["stages"]
    assert found["whole_copies"] and stage["bytes"] > 16 * 1.5e9
    assert {each["tensor"] for each in (stage, *found["generation"])} == {1}
    done = cluster("plan", example(tmp_path, *short), "--whole-copies")
    assert done.returncode == 2 and "cannot be trained on one of these GPUs" in done.stderr


def test_a_node_on_a_slow_network_is_left_out(tmp_path):
    slow = '[[nodes]]\ncard = "L4"\ngpus = 1\nnetwork = "1 Gb/s"\nprice = 1\nzone = "east"\n'
    assert plan(example(tmp_path, ("[[nodes]]", slow + "[[nodes]]"))) == plan(example(tmp_path))


def test_rare_long_rollouts_are_foreseen(tmp_path):
    lengths = "median = 4000\nsigma = 0.8\nmost = 16384", f"observed = {[300] * 1999 + [32000]}"
    changes = ("batch = 2048", "batch = 64"), ("staleness = 4", "staleness = 1"), lengths
    found = plan(example(tmp_path, *changes))
    simulated = found["simulated"]["tokens_per_second"]
    # The simulation meets only a few of them, so it is noisy itself.
    assert found["tokens_per_second"] == pytest.approx(simulated, rel=0.4)


def test_the_fit_recovers_the_constants_that_made_the_times():
    pytest.importorskip("torch")
    from pavo.train._decoder import Case
    from pavo.train._profile import _constants, _predict, fit

    truth = _constants(500e12, 2500e9, 30e-6)
    sizes = (16, 1024), (8, 3072)
    training = [Case(*size, 4, 2048) for size in sizes]
    decoding = [Case(*size, batch, 2048) for size in sizes for batch in (1, 64)]
    fitted = fit(
        PAVO,
        {case: _predict(PAVO, truth, case)[0] for case in training},
        {case: _predict(PAVO, truth, case)[1] for case in decoding},
    )
    other = Case(24, 1536, 8, 4096)
    assert _predict(PAVO, fitted, other) == pytest.approx(_predict(PAVO, truth, other), rel=0.02)


def test_a_profile_can_be_pasted_into_a_cluster(tmp_path):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    done = cluster("profile", "--name", "H800")
    assert done.returncode == 0, done.stderr
    path = example(tmp_path)
    before = plan(path)
    path.write_text(path.read_text() + done.stdout)
    assert plan(path)["step_seconds"] != before["step_seconds"]
