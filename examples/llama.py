"""A Hugging Face Llama on pavo.ops: python examples/llama.py [cpu | cuda]

The weights are random, so nothing is downloaded. The logits and every gradient are compared with
those of the stock model in float32, and must be at most twice as far off as the stock model's own
in bf16. On the CPU the kernels are simulated, so the model is tiny. It needs `transformers` 5.
"""

import copy
import functools
import sys
from typing import Any

import torch
from pavo import ops
from torch import Tensor
from transformers import AttentionMaskInterface, LlamaConfig, LlamaForCausalLM
from transformers.masking_utils import flash_attention_mask
from transformers.models.llama.modeling_llama import LlamaAttention, LlamaMLP, LlamaRMSNorm

# Layers, query heads, KV heads, head size, inner size, vocabulary, batch and length.
SIZES = {"cpu": (1, 2, 1, 64, 160, 96, 2, 13), "cuda": (4, 16, 4, 128, 5632, 32000, 2, 1000)}


def linear(layer: torch.nn.Linear, x: Tensor) -> Tensor:
    return ops.linear(x, layer.weight, layer.bias)


def norm(layer: LlamaRMSNorm, x: Tensor) -> Tensor:
    return ops.rms_norm(x, layer.weight, layer.variance_epsilon)


def mlp(layer: LlamaMLP, x: Tensor) -> Tensor:
    return layer.down_proj(ops.swiglu(layer.gate_proj(x), layer.up_proj(x)))


def attention(
    layer: LlamaAttention,
    hidden_states: Tensor,
    position_embeddings: tuple[Tensor, Tensor],
    attention_mask: Tensor | None = None,
    past_key_values: Any = None,
    **_: Any,
) -> tuple[Tensor, None]:
    if attention_mask is not None:
        raise ValueError("this example takes neither padded batches nor a static cache")
    q, k, v = (
        project(hidden_states).unflatten(-1, (-1, layer.head_dim))
        for project in (layer.q_proj, layer.k_proj, layer.v_proj)
    )
    # The model's tables hold each angle twice.
    cos, sin = (table[..., : layer.head_dim // 2] for table in position_embeddings)
    q, k = ops.rope(q, cos, sin), ops.rope(k, cos, sin)
    if past_key_values is not None:
        cached = past_key_values.update(k.transpose(1, 2), v.transpose(1, 2), layer.layer_idx)
        k, v = (x.transpose(1, 2) for x in cached)
    output = ops.attention(q, k, v, causal=True, scale=layer.scaling)
    return layer.o_proj(output.flatten(2)), None


def use_pavo(model: LlamaForCausalLM) -> LlamaForCausalLM:
    """Changes what the model's layers run, and leaves their parameters as they are."""
    forwards: dict[type, Any] = {
        torch.nn.Linear: linear,
        LlamaRMSNorm: norm,
        LlamaMLP: mlp,
        LlamaAttention: attention,
    }
    for layer in model.modules():
        if type(layer) in forwards:
            layer.forward = functools.partial(forwards[type(layer)], layer)
    # This kind of mask is None unless there is padding.
    AttentionMaskInterface.register("pavo", flash_attention_mask)
    model.config._attn_implementation = "pavo"
    return model


def random_model(device: str) -> tuple[LlamaForCausalLM, Tensor]:
    """In bf16, with a batch of tokens."""
    layers, heads, kv_heads, head_size, inner, vocabulary, batch, length = SIZES[device]
    config = LlamaConfig(
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=kv_heads,
        hidden_size=heads * head_size,
        intermediate_size=inner,
        vocab_size=vocabulary,
        initializer_range=(heads * head_size) ** -0.5,
    )
    torch.manual_seed(0)
    with torch.device(device):
        model = LlamaForCausalLM(config)
        for layer in model.modules():
            if isinstance(layer, LlamaRMSNorm):
                torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
        return model.bfloat16(), torch.randint(vocabulary, (batch, length))


def logits_and_gradients(model: LlamaForCausalLM, tokens: Tensor) -> dict[str, Tensor]:
    output = model(tokens, labels=tokens, use_cache=False)
    output.loss.backward()
    gradients = {f"{name}.grad": weight.grad for name, weight in model.named_parameters()}
    return {"logits": output.logits.detach(), **gradients}


def compare(device: str) -> dict[str, tuple[float, float]]:
    """For each tensor, the relative error on Pavo and that of the stock model in bf16."""
    stock, tokens = random_model(device)
    models = (copy.deepcopy(stock).float(), use_pavo(copy.deepcopy(stock)), stock)
    exact, ours, theirs = (logits_and_gradients(model, tokens) for model in models)

    def error(results: dict[str, Tensor], name: str) -> float:
        return float((results[name] - exact[name]).norm() / exact[name].norm())

    return {name: (error(ours, name), error(theirs, name)) for name in exact}


def main() -> None:
    device = sys.argv[1] if sys.argv[1:] else "cuda" if torch.cuda.is_available() else "cpu"
    if device not in SIZES:
        sys.exit("usage: python examples/llama.py [cpu | cuda]")
    errors = compare(device)
    print(f"{'relative error of':56} {'Pavo':>8} {'stock':>8}")
    for name, (ours, stock) in errors.items():
        print(f"{name:56} {ours:8.2e} {stock:8.2e}")
    if not all(ours <= 2 * stock for ours, stock in errors.values()):
        sys.exit("the models differ")
    print("the logits and gradients match")


if __name__ == "__main__":
    main()
