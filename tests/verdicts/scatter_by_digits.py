"""Rows of a padded image are scattered by the digits of a position, and the padding is kept."""

# verdict: refuted
import pavo as pv


@pv.kernel
def scatter_by_digits(y: pv.Out[pv.f32, 3, 10, 18]):
    for i, j in pv.grid(2, pv.cdiv(3 * 5 * 19, 48)):
        at = 48 * j + pv.arange(48)
        x = at % 19 % 18
        kept = at < 3 * 5 * 19  # fix: kept = (at < 3 * 5 * 19) & (at % 19 < 18)
        pv.store(y[at // 95, 2 * (at // 19 % 5) + i, x], 1.0, mask=kept)  # finding: coverage
