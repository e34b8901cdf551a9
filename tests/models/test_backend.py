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


def test_an_unsupported_operator_alone_stays_in_pytorch(loaded, caplog):
    x = torch.randn(6)
    y = torch.compile(lambda x: x.sort().values + 1, backend="pavo")(x)
    torch.testing.assert_close(y, x.sort().values + 1)
    assert len(loaded[0].launches) == 1
    assert "aten.sort" in caplog.text


def test_a_graph_with_gradients_stays_in_pytorch(loaded, caplog):
    x = torch.randn(6, requires_grad=True)
    y = torch.compile(lambda x: x.exp(), backend="pavo")(x)
    torch.testing.assert_close(y, x.exp())
    assert y.requires_grad and not loaded
    assert "gradients" in caplog.text
