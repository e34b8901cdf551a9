"""The layer of "Native Sparse Attention" (Yuan et al., 2025): its weights and three branches."""

from collections.abc import Iterable

import torch
from pavo import ops
from pavo.language import cdiv
from pavo.nn import _compressed, _decoding
from pavo.nn._compressed import Entries, Sizes
from pavo.nn._decoding import Cache, entries_in
from pavo.ops._operands import FLOATS, HALVES, HEAD_SIZES, check_beside, refuse
from pavo.ops._selected_attention import check_block_size
from torch import Tensor, nn

_MOST_STRIDES = 128  # That a block and a window may span together.


class NativeSparseAttention(nn.Module):  # type: ignore[misc]
    """Causal self-attention in three branches, which sigmoid gates mix for each head.

    One attends to compressed keys, each a learnt map of `compress_window` tokens, every
    `compress_stride` tokens. One attends to the `top_blocks` blocks that those score highest, the
    `first_blocks` and `last_blocks` always among them. One attends to a `sliding_window`.
    """

    def __init__(
        self,
        hidden_size: int,
        num_heads: int,
        num_kv_heads: int,
        head_dim: int = 128,
        *,
        compress_window: int = 32,
        compress_stride: int = 16,
        block_size: int = 64,
        top_blocks: int = 16,
        first_blocks: int = 1,
        last_blocks: int = 2,
        sliding_window: int = 512,
        rope_theta: float | None = 10000.0,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self._sizes = Sizes(
            compress_window, compress_stride, block_size, top_blocks, first_blocks, last_blocks
        )
        _check_integers(0, first_blocks=first_blocks)
        _check_integers(
            1,
            hidden_size=hidden_size,
            num_heads=num_heads,
            num_kv_heads=num_kv_heads,
            compress_window=compress_window,
            compress_stride=compress_stride,
            top_blocks=top_blocks,
            last_blocks=last_blocks,
            sliding_window=sliding_window,
        )
        _check_sizes(num_heads, num_kv_heads, head_dim, self._sizes)
        if rope_theta is not None and not rope_theta > 0:
            refuse(f"`rope_theta` must be positive, but is {rope_theta}", "None turns rotation off")
        self._kv_heads, self._size = num_kv_heads, head_dim
        self._sliding_window, self._rope_theta = sliding_window, rope_theta

        place = {"device": device, "dtype": dtype}
        self.q_proj = nn.Linear(hidden_size, num_heads * head_dim, bias=False, **place)
        self.k_proj = nn.Linear(hidden_size, num_kv_heads * head_dim, bias=False, **place)
        self.v_proj = nn.Linear(hidden_size, num_kv_heads * head_dim, bias=False, **place)
        self.o_proj = nn.Linear(num_heads * head_dim, hidden_size, bias=False, **place)
        self.gate_proj = nn.Linear(hidden_size, num_heads * 3, bias=False, **place)
        shape = num_kv_heads, compress_window, head_dim, head_dim
        self.compress_key = nn.Parameter(torch.empty(shape, **place))
        self.compress_value = nn.Parameter(torch.empty(shape, **place))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weight in (self.compress_key, self.compress_value):
            nn.init.normal_(weight, std=(self._sizes.window * self._size) ** -0.5)

    def new_cache(self, batch: int, capacity: int, dtype: torch.dtype | None = None) -> Cache:
        """For up to `capacity` tokens of each sequence. `dtype` is by default the layer's."""
        _check_integers(0, batch=batch, capacity=capacity)
        sizes, heads = self._sizes, self._kv_heads

        def zeros(*shape: int) -> Tensor:
            return self.compress_key.new_zeros((batch, *shape, self._size), dtype=dtype)

        tokens, entries = cdiv(capacity, sizes.block) * sizes.block, entries_in(capacity, sizes)
        keys, values = zeros(heads, tokens), zeros(heads, tokens)
        compressed = zeros(heads, entries), zeros(heads, entries)
        return Cache(keys, values, *compressed, zeros(0, heads), sizes, capacity)

    def forward(
        self, x: Tensor, cu_seqlens: Tensor | None = None, *, cache: Cache | None = None
    ) -> Tensor:
        """`x` is [batch, seq, hidden], or [tokens, hidden] with int32 `cu_seqlens`.

        With a `cache` the tokens follow those in it, and are added to it.
        """
        self._check_input(x, cu_seqlens, cache)
        q, k, v = (
            project(x).unflatten(-1, (-1, self._size))
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        if q.dtype not in HALVES:
            refuse(f"the layer computes in {q.dtype}", "convert it to bf16 or f16, or use autocast")
        gates = self.gate_proj(x).sigmoid().unflatten(-1, (-1, 3))
        if x.numel() == 0:
            # Every weight gets its gradient of 0, as data-parallel training expects.
            unused = k, v, gates, self.compress_key, self.compress_value
            o = q + sum(each.sum() for each in unused)
        elif cu_seqlens is not None:
            o = self._attend(q, k, v, gates, cu_seqlens, len(x))
        elif cache is not None and cache.length > 0:
            steps = range(x.shape[1])
            o = torch.stack(
                [self._decode(q[:, i], k[:, i], v[:, i], gates[:, i], cache) for i in steps], 1
            )
        else:
            batch, length = x.shape[:2]
            cu = torch.arange(batch + 1, device=x.device, dtype=torch.int32) * length
            queries, keys, values, gates = (each.flatten(0, 1) for each in (q, k, v, gates))
            o = self._attend(queries, keys, values, gates, cu, length).view(q.shape)
            if cache is not None:
                self._remember(k, v, cache)
        y: Tensor = self.o_proj(o.flatten(-2))
        return y

    def _check_input(self, x: Tensor, cu: Tensor | None, cache: Cache | None) -> None:
        hidden, weight = self.q_proj.in_features, self.q_proj.weight
        check_beside(
            weight,
            FLOATS if torch.is_autocast_enabled(weight.device.type) else (weight.dtype,),
            x=x,
        )
        check_beside(x, (torch.int32,), cu_seqlens=cu)
        if x.ndim != (3 if cu is None else 2) or x.shape[-1] != hidden:
            refuse(
                f"`x` has shape {tuple(x.shape)}",
                f"it must be [batch, seq, {hidden}], or [tokens, {hidden}] with `cu_seqlens`",
            )
        if cu is not None and (cu.ndim != 1 or len(cu) < (2 if len(x) > 0 else 1)):
            refuse(f"`cu_seqlens` must have shape (batch + 1,), but has {tuple(cu.shape)}")
        if cache is None:
            return
        if not isinstance(cache, Cache):
            refuse(
                f"`cache` is a `{type(cache).__name__}`", "make one with the layer's `new_cache`"
            )
        (batch, heads, _, size), capacity = cache.keys.shape, cache.capacity
        if (cache.sizes, heads, size) != (self._sizes, self._kv_heads, self._size):
            refuse("`cache` is for a layer of other sizes", "each layer needs a cache of its own")
        if cu is not None or len(x) != batch:
            refuse(f"this cache takes `x` of [{batch}, seq, {hidden}], and no `cu_seqlens`")
        if cache.length + x.shape[1] > capacity:
            refuse(
                f"the cache holds {cache.length} of {capacity} tokens, "
                f"and cannot take {x.shape[1]} more"
            )
        if cache.length > 0 and torch.is_grad_enabled():
            refuse("decoding has no gradient", "call the layer under `torch.no_grad()`")

    def _rotate(self, positions: Tensor, *tensors: Tensor) -> list[Tensor]:
        if self._rope_theta is None:
            return list(tensors)
        pairs = torch.arange(0, self._size, 2, device=positions.device)
        angles = positions[:, None] * self._rope_theta ** (-pairs / self._size)
        cos, sin = angles.cos(), angles.sin()
        return [ops.rope(x, cos, sin) for x in tensors]

    def _compress(self, windows: Iterable[Tensor], starts: Tensor) -> tuple[Tensor, Tensor]:
        """Keys and values, from [..., entries, window, heads, dim]. Keys turn to `starts`."""
        keys, values = (
            torch.einsum("...whd,hwdc->...hc", x, weight.to(x.dtype))
            for x, weight in zip(windows, (self.compress_key, self.compress_value), strict=True)
        )
        return self._rotate(starts, keys)[0], values

    def _attend(
        self, q: Tensor, k: Tensor, v: Tensor, gates: Tensor, cu: Tensor, longest: int
    ) -> Tensor:
        sizes, entries = self._sizes, Entries(cu, len(q), self._sizes)
        windows = (
            x.index_select(0, entries.windows.flatten()).unflatten(0, entries.windows.shape)
            for x in (k, v)
        )
        keys, values = self._compress(windows, entries.starts)
        q, k = self._rotate(entries.positions, q, k)

        compressed, lse = _compressed.attend(q, keys, values, entries)
        chosen = _compressed.choose(q, keys, lse, cu, entries, longest, sizes)
        selected = ops.selected_attention(q, k, v, chosen, sizes.block, cu)
        sliding = ops.attention(q, k, v, causal=True, window=self._sliding_window, cu_seqlens=cu)
        first, second, third = gates.split(1, dim=-1)
        o = compressed * (first * entries.sees_any[:, None, None])
        return o.addcmul(selected, second).addcmul(sliding, third)

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def _remember(self, k: Tensor, v: Tensor, cache: Cache) -> None:
        """Appends keys and values of [batch, seq, heads, dim], and any entries now whole."""
        if k.dtype != cache.keys.dtype:
            refuse(
                f"the cache holds {cache.keys.dtype}, but the keys are {k.dtype}",
                "give `new_cache` that dtype",
            )
        sizes, start, stop = self._sizes, cache.length, cache.length + k.shape[1]
        positions = torch.arange(stop, device=k.device)
        cache.keys[:, :, start:stop] = self._rotate(positions[start:], k)[0].transpose(1, 2)
        cache.values[:, :, start:stop] = v.transpose(1, 2)
        unrotated = torch.cat([cache.unrotated_keys, k], dim=1)
        cache.unrotated_keys, cache.length = unrotated[:, -sizes.window :].clone(), stop

        new = slice(entries_in(start, sizes), entries_in(stop, sizes))
        if new.start < new.stop:
            first = new.start * sizes.stride
            sources = unrotated[:, first - stop :], cache.values[:, :, first:stop].transpose(1, 2)
            windows = (x.unfold(1, sizes.window, sizes.stride).movedim(-1, 2) for x in sources)
            keys, values = self._compress(windows, positions[:: sizes.stride][new])
            cache.compressed_keys[:, :, new] = keys.transpose(1, 2)
            cache.compressed_values[:, :, new] = values.transpose(1, 2)

    def _decode(self, q: Tensor, k: Tensor, v: Tensor, gates: Tensor, cache: Cache) -> Tensor:
        self._remember(k[:, None], v[:, None], cache)
        sizes, length = self._sizes, cache.length
        (q,) = self._rotate(torch.arange(length - 1, length, device=q.device), q[:, None])
        q = q[:, 0].unflatten(1, (self._kv_heads, -1))
        seen, recent = (
            slice(entries_in(length, sizes)),
            slice(max(length - self._sliding_window, 0), length),
        )

        keys = cache.compressed_keys[:, :, seen]
        chosen = _decoding.choose(q, keys, length, sizes)
        branches = (
            _decoding.attend(q, keys, cache.compressed_values[:, :, seen]),
            _decoding.attend_to_blocks(q, cache, chosen, sizes.block),
            _decoding.attend(q, cache.keys[:, :, recent], cache.values[:, :, recent]),
        )
        return (torch.stack(branches, dim=-1).flatten(1, 2) @ gates[..., None])[..., 0]


def _check_integers(least: int, /, **values: int) -> None:
    for name, value in values.items():
        if not isinstance(value, int) or value < least:
            refuse(f"`{name}` must be an integer of at least {least}, but is {value!r}")


def _check_sizes(heads: int, kv_heads: int, size: int, sizes: Sizes) -> None:
    window, stride, block, top, first_blocks, last_blocks = sizes
    if heads % kv_heads != 0:
        refuse(f"`num_heads` is {heads}, which is not a multiple of `num_kv_heads`, {kv_heads}")
    if size not in HEAD_SIZES:
        refuse(f"`head_dim` must be one of {HEAD_SIZES}, but is {size}")
    check_block_size(block)
    if window % stride != 0 or block % stride != 0:
        refuse(
            f"`compress_stride` is {stride}, "
            f"and must divide the window, {window}, and the block, {block}"
        )
    if (window + block) // stride > _MOST_STRIDES:
        refuse(
            f"a window and a block may span {_MOST_STRIDES} strides, "
            f"and these span {(window + block) // stride}"
        )
    if first_blocks + last_blocks > top:
        refuse(
            f"`top_blocks` is {top}, but the first {first_blocks} and last {last_blocks} are forced"
        )
