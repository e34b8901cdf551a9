"""A module's graph of ATen operators."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from pavo._models import refusal
from pavo._models.lower import decompositions


def export(
    model: torch.nn.Module, inputs: Sequence[Any], decomposes: bool = True
) -> torch.export.ExportedProgram:
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            exported = torch.export.export(model, tuple(inputs))
            return exported.run_decompositions(decompositions()) if decomposes else exported
    except Exception as error:
        reason = type(error).__name__ + ": " + str(error).strip().partition("\n")[0]
        raise refusal(f"torch.export cannot capture the model: {reason}") from error


def depends_on_mode(model: torch.nn.Module, inputs: Sequence[Any]) -> bool:
    modes = {module: module.training for module in model.modules()}
    try:
        first, second = (export(model.train(mode), inputs, False) for mode in (False, True))
        return str(first.graph) != str(second.graph)
    finally:
        for module, mode in modes.items():
            module.training = mode
