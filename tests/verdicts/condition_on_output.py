"""The last index is out of the range that is promised."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def condition_on_output(following: pv.Out[pv.i32, N]):
    pv.ensures(all(0 <= following[i] < N for i in range(N)))  # finding: tag-mismatch
    for i in pv.grid(N):
        following[i] = i + 1  # fix: following[i] = (i + 1) % N
