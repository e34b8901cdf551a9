"""PyTorch layers that are built on `pavo.ops`."""

from pavo.nn._native_sparse_attention import NativeSparseAttention

__all__ = ["NativeSparseAttention"]
