"""`pavo optimize` of a model's file, and the file that it writes."""

import inspect
import json
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pavo as pv
import pytest
import torch
from pavo._models.model_file import with_new_model

EXAMPLE = Path(__file__).parents[2] / "examples/models/block.py"


def pavo(*arguments):
    return subprocess.run([shutil.which("pavo"), *arguments], capture_output=True, text=True)


def model_file(folder, expression, shape=(3, 40)):
    path = folder / "model.py"
    path.write_text(
        "import torch\n"
        "class Model(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        f"        return {expression}\n"
        f"def get_inputs(): return [torch.rand{shape}]\n"
        "def get_init_inputs(): return []\n"
    )
    return path


def new_model(path, allows_fallback=False):
    output = path.with_name("fast.py")
    output.write_text(with_new_model(path, None, allows_fallback).source)
    return runpy.run_path(str(output))["ModelNew"]()


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    output = tmp_path_factory.mktemp("models") / "fast.py"
    result = pavo("optimize", "-o", output, EXAMPLE, "--dtype", "bf16", "--device", "cpu")
    assert result.returncode == 0, result.stderr
    assert "proved, and matches PyTorch on cpu" in result.stdout
    assert list(output.parent.iterdir()) == [output]
    return output


def test_stands_in_for_the_model(written):
    names = runpy.run_path(str(written))
    old, new = (names[name](16, classes=10).bfloat16() for name in ("Model", "ModelNew"))
    new.load_state_dict(old.state_dict())
    x = torch.randn(4, 20, 6, 8).bfloat16().transpose(1, 3)
    torch.testing.assert_close(new(x), old(x), rtol=0.02, atol=0)
    torch.testing.assert_close(new.state_dict(), old.state_dict(), rtol=0.02, atol=1e-3)
    assert inspect.signature(type(new)) == inspect.signature(type(old))
    assert str(inspect.signature(new.forward)) == "(x, temperature=2.0)"


def test_refuses_what_it_was_not_made_for(written):
    made = runpy.run_path(str(written))["ModelNew"]
    model, x = made(16, 10).bfloat16(), torch.randn(4, 8, 6, 20).bfloat16()
    for call, message in (
        (lambda: made(16, 11), "the arguments of get_init_inputs"),
        (lambda: model(x[1:]), r"`x` of shape \(4, 8, 6, 20\)"),
        (lambda: model(x.float()), "torch.bfloat16"),
        (lambda: model(x, 3.0), "temperature=2.0"),
        (lambda: model.eval()(x), "`train` and `eval`"),
    ):
        with pytest.raises(pv.ArgumentError, match=message):
            call()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (r"for k0 in range\(2\):", "for k0 in range(1):"),
        (r"(b\[0\]\.tile\(\(20 \* )k0", r"\g<1>(1 - k0)"),
        (r"(pv\.load\(c\[)j0", r"\g<1>0 * j0"),
        (r"\(j0\[:, None\] // 16\) \+ 2", "(1 - j0[:, None] // 16) + 2"),
        (r"acc = pv\.maximum\(acc, ", "acc = pv.minimum(acc, "),
    ],
    ids=["a tap left out", "taps reversed", "one channel's bias", "phases swapped", "a minimum"],
)
def test_contracts_refute_wrong_kernels(written, tmp_path, right, wrong):
    source, edits = re.subn(right, wrong, written.read_text(), count=1)
    assert edits == 1
    (tmp_path / "wrong.py").write_text(source)
    result = pavo("check", tmp_path / "wrong.py")
    assert result.returncode == 1, result.stdout


def test_names_an_unsupported_operator(tmp_path):
    path, output = model_file(tmp_path, "x.sort().values"), tmp_path / "fast.py"
    output.write_text("kept")
    result = pavo("optimize", path, "-o", output)
    assert result.returncode == 2
    assert re.search(r"aten\.sort.*\n.*model\.py:4\n.*x\.sort", result.stderr)
    assert output.read_text() == "kept"


def test_reports_what_stays_in_pytorch(tmp_path):
    path, output = model_file(tmp_path, "(2 * x).sort().values.exp()"), tmp_path / "fast.py"
    result = pavo("optimize", path, "-o", output, "--allow-fallback", "--json", "--device=cpu")
    report = json.loads(result.stdout)
    assert (report["version"], report["launches"], report["compared_on"]) == (1, 2, "cpu")
    assert re.search(r"aten\.sort.*\n.*model\.py:4", *report["fallbacks"])


@pytest.mark.parametrize(
    "expression",
    [
        "(x.double().exp() + 1).float() * x",
        "(x + 1)[x[:, 0].argsort()].softmax(1)",
        "torch.nn.functional.max_pool1d(x.tanh(), 2, return_indices=True)",
        "((x * 9).long().sum(1) + 1, x.topk(3).values - x[:, :3])",
        "(x - 0.5).masked_fill(x > 0.9, -float('inf')).nan_to_num(neginf=-3.0).median(1)[0] + 1",
    ],
)
def test_fallbacks_compute_the_same(tmp_path, expression):
    path, x = model_file(tmp_path, expression), torch.rand(3, 40)
    torch.testing.assert_close(new_model(path, True)(x), runpy.run_path(str(path))["Model"]()(x))


def test_a_wrong_result_is_not_written(tmp_path):
    path = model_file(tmp_path, "x.abs() if torch.compiler.is_exporting() else x + 0")
    result = pavo("optimize", path, "-o", tmp_path / "fast.py", "--device=cpu")
    assert result.returncode == 1 and "on signed inputs" in result.stderr
    assert not (tmp_path / "fast.py").exists()


def test_each_kernel_can_be_searched(tmp_path):
    path, output = model_file(tmp_path, "(x @ x.T).softmax(1)", (128, 256)), tmp_path / "fast.py"
    flags = "--dtype=bf16", "--device=cpu", "--budget=90", f"--archive={tmp_path}/runs.db", "--json"
    report = json.loads(pavo("optimize", path, "-o", output, *flags).stdout)
    assert "tensor_cores" in report["kernels"][0]["plan"] and report["compared_on"] == "cpu"
    runs = pavo("report", "--list", f"--archive={tmp_path}/runs.db").stdout
    assert all(kernel["name"] in runs for kernel in report["kernels"])


def test_keeps_the_models_file(tmp_path):
    path = model_file(tmp_path, "x + 1")
    result = pavo("optimize", path, "-o", path)
    assert result.returncode == 2
    assert "ModelNew" not in path.read_text()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("x.double() + 1", "no torch.float64"),
        ("x if x.sum() > 0 else -x", "cannot capture"),
        ("x + undefined", "NameError"),
        ("(x > 0).byte() + 255", "arithmetic in uint8"),
        ("x.long().sum()", "reduces integers"),
        ("torch.nn.functional.max_pool1d(x, 2, return_indices=True)", "result 1"),
    ],
)
def test_refusals(tmp_path, expression, message):
    with pytest.raises(pv.ArgumentError, match=message):
        with_new_model(model_file(tmp_path, expression))


def test_takes_no_memory_and_reaches_past_32_bits(tmp_path):
    output = tmp_path / "fast.py"
    output.write_text(
        with_new_model(model_file(tmp_path, "x.softmax(1)", (1 << 20, 1 << 20))).source
    )
    assert pavo("check", output).returncode == 0


def test_updates_an_input_in_place(tmp_path):
    x = torch.randn(3, 40)
    expected = torch.minimum(2 * x, torch.tensor(0.5)), 2 * x
    model = new_model(model_file(tmp_path, "torch.min(x.mul_(2), torch.tensor(0.5))"))
    torch.testing.assert_close((model.eval()(x), x), expected)


def test_dropout(tmp_path):
    model = new_model(model_file(tmp_path, "torch.nn.functional.dropout(x, 0.25)", (100, 400)))
    torch.manual_seed(0)
    first, second = (model(torch.ones(100, 400)) for _ in range(2))
    torch.testing.assert_close(first.unique(), torch.tensor([0, 4 / 3]))
    a, b = first == 0, second == 0
    assert a.float().mean() == pytest.approx(0.25, abs=0.01)
    for both in (a & b, a[1:] & a[:-1], a[:, 1:] & a[:, :-1]):
        assert both.float().mean() == pytest.approx(0.25**2, abs=0.006)
    torch.manual_seed(0)
    assert torch.equal(model(torch.ones(100, 400)), first)


def test_a_tensor_may_be_a_plain_attribute(tmp_path):
    path = model_file(tmp_path, "x + self.state.to(x.device)")
    constructor = "    def __init__(self):\n        super().__init__()\n"
    constructor += "        self.state = torch.randn(40)\n    def forward"
    path.write_text(path.read_text().replace("    def forward", constructor))
    result = pavo("optimize", path, "--device", "cpu", "-o", tmp_path / "fast.py")
    assert "proved, and matches PyTorch" in result.stdout, result.stderr
