"""The grid of a scatter by digits ends one tile early."""

# verdict: refuted
import pavo as pv


@pv.kernel
def scatter_misses_a_digit(y: pv.Out[pv.f32, 3, 10, 18]):
    for i, j in pv.grid(2, 5):  # fix: for i, j in pv.grid(2, 6):
        at = 48 * j + pv.arange(48)
        kept = (at < 3 * 5 * 19) & (at % 19 < 18)
        pv.store(y[at // 95, 2 * (at // 19 % 5) + i, at % 19], 1.0, mask=kept)  # finding: coverage
