"""`torch.compile(model, backend="pavo")`."""

import copy

import pytest
import torch
from pavo._models import backend
from torch import nn


@pytest.fixture
def loaded(monkeypatch):
    """The translations that the back end has loaded."""
    torch.compiler.reset()
    seen, load = [], backend.load
    monkeypatch.setattr(backend, "load", lambda *given: seen.append(given[0]) or load(*given))
    return seen


def test_each_shape_has_its_kernels(loaded, caplog):
    model = nn.Sequential(nn.Linear(9, 12), nn.BatchNorm1d(12), nn.GELU())
    twin = copy.deepcopy(model)
    compiled = torch.compile(model, backend="pavo")
    with torch.no_grad():
        for rows in (5, 5, 7, 8):
            x = torch.randn(rows, 9)
            torch.testing.assert_close(compiled(x), twin(x))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    assert len(loaded) == 3
    assert "stays in PyTorch" not in caplog.text


@pytest.mark.parametrize(
    ("function", "needs_gradient", "reason"),
    [(lambda x: x.sort().values + 1, False, "aten.sort"), (lambda x: x.exp(), True, "gradients")],
)
def test_falls_back_and_says_so(loaded, caplog, function, needs_gradient, reason):
    x = torch.randn(6, requires_grad=needs_gradient)
    y = torch.compile(function, backend="pavo")(x)
    torch.testing.assert_close(y, function(x))
    assert y.requires_grad == needs_gradient
    assert not loaded
    assert reason in caplog.text
