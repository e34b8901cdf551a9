"""Each model of the zoo against PyTorch in float64, on the simulator and on a GPU."""

import copy
import os
import random

import pytest
import torch
from pavo._models import reductions
from pavo._models.backend import load
from pavo._models.model_file import cast
from pavo._models.translate import translate
from pavo._models.tuning import tune_by_estimate
from zoo import CASES, Formula, layers

SEED = int(os.environ.get("PAVO_TEST_SEED", 0))
TUNED = "wide_Conv", "ConvTranspose2d", "linear_on_boxes"
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
    ),
]


def assert_close(ours, exact, tolerance):
    assert ours.shape == exact.shape
    if not exact.is_floating_point():
        assert torch.equal(ours.cpu(), exact)
        return
    scale = exact.abs() + exact.square().mean().sqrt()
    assert ((ours.cpu().double() - exact).abs() <= tolerance * scale).all()


@pytest.mark.filterwarnings("error:.*undecided")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_matches_pytorch(name, dtype, device):
    chance = random.Random(f"{name} {dtype} {SEED}")
    torch.manual_seed(chance.getrandbits(32))
    model, inputs = CASES[name](chance.randint)
    model, inputs = model.to(dtype), cast(inputs, dtype)
    reference = copy.deepcopy(model).double()
    arguments = dict(zip("xy", inputs, strict=False))
    translation = translate(model, arguments, 0)
    if dtype == torch.bfloat16 and (name in TUNED or device == "cuda"):
        tune_by_estimate(translation)
        assert name not in TUNED or "tma_roles" in "".join(translation.plans.values())
    forward = load(translation, list(arguments))

    ours = forward(model.to(device), *(x.to(device) for x in inputs))
    with torch.no_grad():
        exact = reference(*cast(inputs, torch.float64))

    leaves = torch.utils._pytree.tree_leaves
    pairs = zip(
        leaves([ours, model.state_dict()]), leaves([exact, reference.state_dict()]), strict=True
    )
    for found, wanted in pairs:
        assert found.dtype == (dtype if wanted.is_floating_point() else wanted.dtype)
        assert_close(found, wanted, 2e-5 if dtype == torch.float32 else 3e-2)


@pytest.mark.filterwarnings("error:.*undecided")
@pytest.mark.parametrize("spoil", ["nothing", "offset", "outlier", "drift", "huge"])
def test_a_variance_in_one_pass_loses_little(spoil, monkeypatch):
    monkeypatch.setattr(reductions, "_BEYOND_CACHE", 1)
    torch.manual_seed(0)
    x = torch.randn(2, 40, 110) + (1000 if spoil == "offset" else 0)
    x[:, 0, 0] += 1e6 if spoil == "outlier" else 0
    x[:, :2] += 100 if spoil in ("drift", "huge") else 0
    x *= 1e15 if spoil == "huge" else 1
    model = Formula(lambda x: torch.var_mean(x, (1, 2)))
    translation = translate(model, {"x": x}, 0)
    assert [launch.shape for launch in translation.launches].count([2, 2]) == 1
    for found, exact in zip(load(translation, ["x"])(model, x), model(x.double()), strict=True):
        torch.testing.assert_close(found, exact.float(), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "layer", [torch.nn.Conv3d(32, 64, 3), torch.nn.ConvTranspose3d(32, 24, 3, 2)], ids=str
)
def test_a_large_convolution_gets_the_pipeline(layer):
    """In rows of 64, a tap's distance is also the plain kernel's tile size."""
    model, inputs = layers((4, 32, 16, 64, 64), layer)
    translation = translate(model.bfloat16(), {"x": inputs[0].bfloat16()}, 0)
    tune_by_estimate(translation)
    (plan,) = translation.plans.values()
    assert "tiling" in plan and "tma_roles" in plan
