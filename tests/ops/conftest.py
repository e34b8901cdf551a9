import os

import pytest
import torch
from pavo.ops._library import SMALL_SPILL


@pytest.fixture(autouse=True)
def surroundings(request, monkeypatch):
    """A cache that outlives the run, since proofs are most of these tests' time."""
    if "PAVO_CACHE_DIR" not in os.environ:
        monkeypatch.setenv("PAVO_CACHE_DIR", str(request.config.cache.mkdir("pavo")))
    monkeypatch.delenv("PAVO_TARGET", raising=False)
    torch.default_generator.manual_seed(0)


@pytest.fixture(autouse=True)
def poisoned_memory():
    """In this mode `torch.empty` and its kin give NaN, or an integer type's largest value."""
    # The public function also imports all of Inductor.
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    yield
    torch._C._set_deterministic_algorithms(False)


def pytest_itemcollected(item):
    # Each configuration that a test launches is proved, with no serialised wgmma or large spill.
    item.add_marker(pytest.mark.filterwarnings("error::pavo.KernelWarning"))
    item.add_marker(pytest.mark.filterwarnings(f"ignore:{SMALL_SPILL}"))
    item.add_marker(pytest.mark.filterwarnings("ignore:.*deterministic:UserWarning"))


@pytest.fixture
def gpu():
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"
