"""The shapes that each suite times."""

from collections.abc import Sequence

from pavo._bench.cases import Case, attention, decode, fp8_gemm, gemm, memory_bound
from pavo._bench.moe import Layer, fp8_moe, moe
from pavo._bench.sparse import selected

_LARGE_PRODUCTS = [
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (16384, 16384, 16384),
    (4096, 14336, 4096),
    (4096, 4096, 14336),
]
_OTHER_PRODUCTS = [
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (4000, 5000, 3000),
    (128, 4096, 14336),
    (16, 14336, 4096),
]
# Batch, length and head size.
_BACKWARD = [(8, 4096, 64), (8, 4096, 128), (8, 4096, 256)]
_FORWARD = [(32, 1024, 128), (2, 16384, 128), *_BACKWARD]
# Each with its smaller number of tokens.
_LAYERS = {
    Layer(128, 8, 2048, 768): 64,
    Layer(8, 2, 4096, 14336): 64,
    Layer(32, 4, 7168, 2048): 1024,
}


def _grouped_query(shapes: Sequence[tuple[int, int, int]], backward: bool) -> list[Case]:
    return [
        attention(batch, length, 32, 8, size, causal, backward)
        for batch, length, size in shapes
        for causal in (False, True)
    ]


_SUITES = {
    "gemm": [
        *(gemm(*shape) for shape in _LARGE_PRODUCTS + _OTHER_PRODUCTS),
        *(fp8_gemm(*shape) for shape in _LARGE_PRODUCTS),
    ],
    "attention": [
        *_grouped_query(_FORWARD, backward=False),
        *(attention(16, 1024 << i, 8, 1, 128, causal=True, backward=False) for i in range(5)),
        *_grouped_query(_BACKWARD, backward=True),
    ],
    "decode": [
        decode(batch, keys, page, 32, 8, 128)
        for batch, keys in ((64, 8192), (1, 65536))
        for page in (16, 64)
    ],
    "memory": [
        memory_bound(name, 32768, 8192)
        for name in ("softmax", "rms_norm", "layer_norm", "rope", "swiglu")
    ],
    "moe": [
        *(moe(layer, few) for layer, few in _LAYERS.items()),
        *(moe(layer, 8192, with_dense=True) for layer in _LAYERS),
        *(fp8_moe(layer, tokens) for layer, few in _LAYERS.items() for tokens in (few, 8192)),
    ],
    "sparse": [selected(tokens, group) for tokens in (8192, 65536) for group in (1, 2, 4, 8, 16)],
}


def select(suite: str, only: Sequence[str] | None = None) -> list[Case]:
    """The cases of a suite, or of "all", whose names contain any of `only`."""
    # The peers of "sparse" have to be fetched, so it runs only if it is named.
    names = [name for name in _SUITES if name != "sparse"] if suite == "all" else [suite]
    cases = [case for name in names for case in _SUITES[name]]
    return [case for case in cases if not only or any(text in case.name for text in only)]
