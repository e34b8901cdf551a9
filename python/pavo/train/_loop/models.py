"""Loads a Hugging Face model in an actor, and packs its weights for the others."""

from typing import Any

import numpy as np
import numpy.typing as npt
import torch
import transformers
from pavo.errors import ArgumentError

Weights = list[npt.NDArray[np.uint8]]
"""Ray hands NumPy arrays to other processes without copying them."""


def sampling_dtype(device: str) -> torch.dtype:
    return torch.bfloat16 if device == "cuda" else torch.float32


def load(name: str, device: str, dtype: torch.dtype) -> tuple[Any, Any]:
    """The model, without dropout, and its tokenizer."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        return model.to(device).eval(), transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise ArgumentError(f"cannot load the model `{name}`: {error}") from None


def pack(model: Any, dtype: torch.dtype) -> Weights:
    return [
        each.detach().to("cpu", dtype, copy=True).flatten().view(torch.uint8).numpy()
        for each in model.parameters()
    ]


def unpack(weights: Weights, model: Any) -> None:
    for parameter, data in zip(model.parameters(), weights, strict=True):
        parameter.data.copy_(torch.tensor(data).view(parameter.dtype).view_as(parameter))
