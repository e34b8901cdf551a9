"""PyTorch operators whose kernels are written in Pavo, and proved for every shape."""

from importlib.util import find_spec as _find_spec

if _find_spec("torch") is None:
    raise ModuleNotFoundError(
        "`pavo.ops` needs PyTorch, which is not installed: pip install 'pavo-gpu[torch]'",
        name="torch",
    )

# isort: split
from pavo.ops._attention import attention
from pavo.ops._gemm import linear, matmul
from pavo.ops._moe import fused_moe
from pavo.ops._norm import layer_norm, rms_norm
from pavo.ops._paged_attention import paged_attention
from pavo.ops._register import register
from pavo.ops._rope import rope
from pavo.ops._scaled_matmul import scaled_matmul
from pavo.ops._selected_attention import selected_attention
from pavo.ops._softmax import softmax
from pavo.ops._swiglu import swiglu

__all__ = [
    "attention",
    "fused_moe",
    "layer_norm",
    "linear",
    "matmul",
    "paged_attention",
    "register",
    "rms_norm",
    "rope",
    "scaled_matmul",
    "selected_attention",
    "softmax",
    "swiglu",
]
