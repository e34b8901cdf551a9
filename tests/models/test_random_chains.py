"""Random graphs of views, maps and reductions, which meet the fuser in orders that nobody chose."""

import os
import random

import pytest
import torch
from pavo._models.backend import load
from pavo._models.translate import translate
from torch.nn import functional as F
from zoo import Formula

SEED = int(os.environ.get("PAVO_TEST_SEED", 0))

# Each takes a tensor of three axes, one of those axes, and an earlier tensor of the same shape.
STEPS = [
    lambda x, a, y: x + y,
    lambda x, a, y: x * y,
    lambda x, a, y: torch.maximum(x, y) - 0.5,
    lambda x, a, y: torch.where(y > 0.1, x, 0.25),
    lambda x, a, y: F.gelu(x),
    lambda x, a, y: x.sigmoid(),
    lambda x, a, y: x.sum(a, keepdim=True),
    lambda x, a, y: x.amax(a, keepdim=True),
    lambda x, a, y: x - x.mean(a, keepdim=True),
    lambda x, a, y: x.softmax(a),
    lambda x, a, y: x.cumsum(a),
    lambda x, a, y: x @ y.mT / 4,
    lambda x, a, y: x.transpose(a, a - 1),
    lambda x, a, y: x.flip(a),
    lambda x, a, y: x[:, ::2],
    lambda x, a, y: x.reshape(x.shape[1], x.shape[2], x.shape[0]),
    lambda x, a, y: x.flatten(0, 1).unsqueeze(a),
    lambda x, a, y: x[:1].expand(2, -1, -1),
    lambda x, a, y: x.repeat(1, 1, 2),
    lambda x, a, y: torch.cat([x, y], a),
    lambda x, a, y: F.pad(x, (1, 2), value=0.5 * (a - 1)),
    lambda x, a, y: x.tril(a - 1),
    lambda x, a, y: F.max_pool1d(x, 3, 2, 1),
    lambda x, a, y: F.avg_pool1d(x, 3, 1, 1),
]


def chain(seed):
    def forward(x):
        chance, values = random.Random(seed), [x]
        for _ in range(7):
            last = values[-1]
            alike = [each for each in values if each.shape == last.shape]
            values.append(chance.choice(STEPS)(last, chance.randrange(3), chance.choice(alike)))
        return values[-1], chance.choice(values)

    return Formula(forward)


@pytest.mark.filterwarnings("error:.*undecided")
@pytest.mark.parametrize("seed", range(40 * SEED, 40 * SEED + 40))
def test_matches_pytorch(seed):
    torch.manual_seed(seed)
    x, model = torch.randn(*torch.randint(1, 7, (3,))), chain(seed)
    ours = load(translate(model, {"x": x}, 0), ["x"])(model, x)
    for found, exact in zip(ours, model(x.double()), strict=True):
        torch.testing.assert_close(found, exact.float(), rtol=1e-4, atol=1e-4)
