"""PyTorch layers that are built on `pavo.ops`."""

from pavo import ops as _ops  # noqa: F401  It says how to install PyTorch, so it comes first.
from pavo.nn._native_sparse_attention import NativeSparseAttention

__all__ = ["NativeSparseAttention"]
