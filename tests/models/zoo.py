"""Small models for each generator. A case draws its shapes from `size(low, high)`."""

import torch
from torch import nn
from torch.nn import functional as F

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


class Formula(nn.Module):
    def __init__(self, formula, *layers):
        super().__init__()
        self.formula, self.layers = formula, nn.ModuleList(layers)

    def forward(self, x, y=None):
        return self.formula(*self.layers, *([x] if y is None else [x, y]))


def formula(function, *shapes, layers=()):
    inputs = [x if isinstance(x, torch.Tensor) else torch.randn(x) for x in shapes]
    return Formula(function, *layers), inputs


def layers(shape, *modules):
    for module in modules:
        for parameter in module.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
    return formula(lambda net, x: net(x), shape, layers=[nn.Sequential(*modules)])


@case
def broadcasting(size):
    a, b, c = size(2, 5), size(2, 9), size(3, 70)
    return formula(
        lambda x, y: (x * y - 2) / (1 + y.abs()) + x**2 + y.sign() * x**0, (a, 1, c), (b, 1)
    )


@case
def activations(size):
    names = "relu gelu silu mish elu selu softplus hardswish hardsigmoid hardtanh leaky_relu tanh"
    return formula(
        lambda x: [getattr(F, n)(3 * x) for n in names.split()], (size(2, 5), size(5, 90))
    )


@case
def near_zero(size):
    return formula(
        lambda x: (x.expm1(), x.abs().log1p()), torch.randn(40) * torch.logspace(-6, 0, 40)
    )


@case
def views(size):
    shape = size(2, 4), 2 * size(2, 5), size(5, 40)
    return formula(lambda x: x.transpose(0, 2).flip(0)[1::2].reshape(-1, 2)[:, -1] + 1, shape)


@case
def pieces(size):
    def forward(x, y):
        first, second = x.chunk(2, dim=1)
        return torch.cat([first * second, y, x[:, :1]], 1).exp(), F.pad(x, (2, -1, 0, 1), value=0.3)

    rows = size(2, 9)
    return formula(forward, (rows, 2 * size(2, 20)), (rows, size(1, 9)))


@case
def resampling(size):
    def forward(x):
        pads = [F.pad(x, (2, 1, 1, 0), mode) for mode in ("reflect", "replicate", "circular")]
        grown = [F.interpolate(x, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear")]
        return *pads, *grown, x.roll((1, -2), (1, 3)), x.roll(3), 10**x

    return formula(forward, (2, size(2, 3), size(3, 6), size(3, 12)))


@case
def indexing(size):
    def forward(x, y):
        z = x.clone()
        z[:, 1:3] = x[:, :2] * 2
        return x[y], x[:, y, y.flip(0)], x[y, :, y[:, None]], z

    return formula(forward, (4, size(4, 6), size(4, 9)), torch.randint(-4, 4, (size(2, 5),)))


@case
def masks(size):
    def forward(x, y):
        return torch.where(x > y, x, 2 * y), x.masked_fill(y < 0, 1.5), x.triu(1), (x > 0) & (y > 0)

    shape = size(3, 20), size(3, 40)
    return formula(forward, shape, shape)


@case
def reductions(size):
    def forward(x):
        return (
            x.sum(0),
            x.mean((0, 2), keepdim=True),
            x.amax(-1),
            x.amin(1),
            (x + 1).sum(),
            torch.var_mean(x, 1),
            x.std(2),
            x.norm(3, 0),
        )

    return formula(forward, (size(2, 40), size(3, 9), size(3, 70)))


@case
def long_reduction(size):
    return formula(lambda x: (x.abs().mean(), x.max()), (size(2, 3), size(17000, 19000)))


@case
def arg_reductions(size):
    ties = torch.randint(-3, 3, (size(2, 5), size(3, 40), size(3, 40))).float()
    return formula(lambda x: (x.argmax(1), x.argmin(), *x.min(-1)), ties)


@case
def softmaxes(size):
    def forward(x):
        return x.softmax(-1), x.log_softmax(0), x.logsumexp(1)

    return formula(forward, 30 * torch.randn(size(2, 20), size(2, 9), size(3, 70)))


@case
def norms(size):
    shape = size(2, 3), 6, size(3, 6), size(3, 9)
    return layers(
        shape,
        nn.GroupNorm(3, 6),
        nn.LayerNorm(shape[2:]),
        nn.InstanceNorm2d(6, affine=True),
        nn.RMSNorm(shape[-1], eps=1e-5),
    )


@case
def batch_norms(size):
    return layers((size(2, 5), 3, size(3, 30)), nn.BatchNorm1d(3), nn.BatchNorm1d(3).eval())


@case
def losses(size):
    def forward(x, y):
        divergence = F.kl_div(x, y.relu(), reduction="batchmean")
        return F.mse_loss(x, y), F.smooth_l1_loss(x, y), F.cosine_similarity(x, y), divergence

    shape = size(2, 9), size(3, 50)
    return formula(forward, shape, shape)


@case
def cross_entropy(size):
    rows, classes = size(3, 20), size(3, 40)
    labels = torch.randint(classes, (rows,)).index_fill(0, torch.tensor(1), -100)
    return formula(F.cross_entropy, (rows, classes), labels)


@case
def embedding(size):
    ids = torch.randint(7, (size(2, 4), size(2, 9)))
    return formula(lambda table, x: table(x).sum(1), ids, layers=[nn.Embedding(7, size(3, 40))])


@case
def scans(size):
    def forward(x):
        return x.cumsum(0), x.flip(1).cumsum(1).flip(1), (x[:, :9] * (x[:, :9] < 1.5)).cumprod(1)

    return formula(forward, (size(2, 5), size(2050, 2100)))


@case
def linear_layers(size):
    a, b = size(5, 70), size(5, 70)
    return layers((2, size(3, 40), a), nn.Linear(a, b), nn.GELU(), nn.Linear(b, size(1, 9), False))


@case
def residual(size):
    def forward(linear, x):
        y = linear(x)
        return torch.where(y > 0, y + y, 0.5).sum(1)

    depth = size(5, 40)
    return formula(forward, (size(5, 40), depth), layers=[nn.Linear(depth, size(5, 40))])


@case
def batched_products(size):
    b, m, n, k = size(2, 3), size(4, 70), size(4, 40), size(2, 70)
    return formula(
        lambda x, y: (torch.einsum("bkm,bnk->bmn", x, y), y @ y.mT), (b, k, m), (b, n, k)
    )


@case
def attention(size):
    def forward(q, k):
        return [F.scaled_dot_product_attention(q, k, -k, is_causal=c) for c in (False, True)]

    depth = size(4, 20)
    return formula(forward, (1, 2, size(4, 20), depth), (1, 2, size(4, 20), depth))


@case
def masked_attention(size):
    def forward(q, k):
        bias = q[0, 0, :, :1] * k[0, 0, :, 0]
        return [
            F.scaled_dot_product_attention(q, k, -k, mask, enable_gqa=True)
            for mask in (bias, bias > 0.5)
        ]

    depth = size(4, 20)
    return formula(forward, (2, 4, size(4, 20), depth), (2, 2, size(4, 20), depth))


def _convolution(kind, rank, size, groups, channels):
    def each(low, high):
        return tuple(size(low, high) for _ in range(rank))

    stride = each(1, 3)
    options = {"stride": stride, "padding": each(0, 1), "dilation": each(1, 2), "groups": groups}
    if kind == "ConvTranspose":
        options["output_padding"] = tuple(size(0, s - 1) for s in stride)
    inputs, outputs = (groups * size(*channels) for _ in range(2))
    layer = getattr(nn, f"{kind}{rank}d")(inputs, outputs, each(1, 4 - rank // 2), **options)
    low = 7 if kind == "Conv" and rank == 1 else 5 if kind == "Conv" else 3
    return layers((2, inputs, *each(low, low + (30, 5, 1)[rank - 1])), layer, nn.ReLU())


for _kind in ("Conv", "ConvTranspose"):
    for _rank in (1, 2, 3):
        CASES[f"{_kind}{_rank}d"] = lambda size, kind=_kind, rank=_rank: _convolution(
            kind, rank, size, groups=size(1, 2), channels=(4, 6)
        )
    CASES[f"depthwise_{_kind}"] = lambda size, kind=_kind: _convolution(kind, 2, size, 3, (1, 1))
    CASES[f"wide_{_kind}"] = lambda size, kind=_kind: _convolution(kind, 1, size, 1, (60, 140))


@case
def padding_after_convolution(size):
    def forward(convolution, x, y):
        return convolution(x) + F.pad(y.expand(2, 2, 3, 9), (0, 0, 0, 0, 0, 2))

    layer = nn.ConvTranspose2d(4, 4, (3, 2), stride=(4, 1))
    return formula(forward, (2, 4, 1, 8), (3, 1), layers=[layer])


@case
def pointwise_convolution(size):
    channels = 8 * size(1, 5)
    return layers((2, channels, size(3, 9), size(4, 12)), nn.Conv2d(channels, size(32, 70), 1))


@case
def linear_on_boxes(size):
    depth = size(9, 150)
    return layers((size(2, 3), size(20, 70), depth), nn.Linear(depth, 8 * size(4, 20)), nn.GELU())


@case
def long_product(size):
    depth = size(2100, 3300)
    return formula(lambda x, y: x.T @ y, (depth, 8 * size(1, 3)), (depth, size(4, 40)))


@case
def wide_windows(size):
    side = size(8, 11)
    return formula(
        lambda x: (F.avg_pool2d(x, side), F.max_pool2d(x, side)), (2, 2, 23, size(40, 90))
    )


@case
def shared_convolution(size):
    return layers((2, 4, size(5, 9), size(5, 9)), nn.Conv2d(4, 8, 3), nn.SiLU(), nn.GroupNorm(2, 8))


@case
def pooling(size):
    def forward(x):
        return (
            F.max_pool2d(x, 3, 2, 1, dilation=(1, 2), ceil_mode=True),
            F.max_pool1d(x[0], 2),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool3d(x, (2, 3, 3), 1, 1, count_include_pad=False),
            F.adaptive_avg_pool2d(x, (3, 4)),
            F.adaptive_max_pool2d(x, (2, 5)),
        )

    return formula(forward, (2, size(2, 4), size(5, 12), size(7, 40)))


@case
def windows_of_one_term(size):
    def forward(x):
        top = x.amax(1)
        return F.gelu(F.avg_pool2d(x, 2, 2, 1)), torch.maximum(F.gelu(top), top)

    return formula(forward, (2, size(2, 5), 2 * size(1, 4), 2 * size(1, 9)))


@case
def padded_value_used_often(size):
    def forward(x, y):
        joined = F.pad(torch.cat([x, F.pad(y, (0, 0, 1, 0))[:, :-1]], 2), (1, 2))
        return F.gelu(F.gelu(joined))

    shape = (2, size(2, 5), size(3, 9))
    return formula(forward, shape, shape)


@case
def window_wider_than_its_axis(size):
    return formula(lambda x: F.gelu(F.max_pool1d(x, 3, 2, 1)), (size(2, 5), size(2, 9), 1))


@case
def made_of_constants(size):
    def forward(x):
        ones = torch.ones(len(x), len(x), dtype=x.dtype, device=x.device)
        return ones.tril() @ x, torch.arange(5, device=x.device)

    return formula(forward, (size(4, 20), size(4, 20)))


@case
def residual_block(size):
    def forward(first, second, x):
        return F.adaptive_avg_pool2d((second(first(x).relu()) + x).relu(), 1).flatten(1)

    stages = [nn.Sequential(nn.Conv2d(4, 4, 3, padding="same"), nn.BatchNorm2d(4)) for _ in "ab"]
    return formula(forward, (2, 4, size(3, 6), size(3, 9)), layers=stages)


@case
def transformer_layer(size):
    layer = nn.TransformerEncoderLayer(16, 2, size(8, 40), dropout=0, batch_first=True)
    return layers((2, size(4, 12), 16), layer)
