"""examples/llama.py."""

import copy
import importlib.util
from pathlib import Path

import pytest
import torch
from checks import assert_accurate


@pytest.fixture(scope="module")
def llama():
    path = Path(__file__).resolve().parents[2] / "examples" / "llama.py"
    spec = importlib.util.spec_from_file_location("llama", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_logits_and_gradients_match_the_stock_model(llama, device):
    errors = llama.compare(device)
    assert len(errors) == 4 + 9 * llama.SIZES[device][0]
    for name, (ours, stock) in errors.items():
        assert ours <= 2 * stock < 0.1, name


def test_last_tokens_attend_to_the_cache_and_only_pavo_computes(llama, device):
    stock, tokens = llama.random_model(device)
    model = llama.use_pavo(copy.deepcopy(stock))
    with torch.no_grad():
        cache = model(tokens[:, :-3], use_cache=True).past_key_values
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            logits = model(tokens[:, -3:], past_key_values=cache).logits
        peer = stock(tokens).logits[:, -3:]
        assert_accurate(logits, stock.double()(tokens).logits[:, -3:], peer)
    called = {event.name for event in profile.events()}
    assert len({name for name in called if name.startswith("pavo::")}) == 5
    assert called.isdisjoint({"aten::linear", "aten::mm", "aten::silu", "aten::rsqrt"})


def test_padded_batch_is_refused(llama):
    model, tokens = llama.random_model("cpu")
    mask = torch.ones_like(tokens)
    mask[0, 0] = 0
    with pytest.raises(ValueError, match="padded batches"):
        llama.use_pavo(model)(tokens, attention_mask=mask)
