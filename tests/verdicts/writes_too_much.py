"""The diagonal is written, though `pv.writes` leaves it out."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def writes_too_much(y: pv.Out[pv.f32, N, N]):
    pv.writes(y, lambda i, j: j < i)
    for i, j in pv.grid(N, N):
        if j <= i:  # fix: if j < i:
            y[i, j] = 1.0  # finding: coverage
