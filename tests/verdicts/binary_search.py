"""A search that goes on after its interval is empty reads past the end."""

# verdict: refuted
import pavo as pv

N, B = pv.dims("N", "B")


@pv.kernel
def binary_search(ends: pv.In[pv.i32, B], batch: pv.Out[pv.i32, N]):
    for i in pv.grid(N):
        low, high = 0, B
        for _ in range(31):
            if low <= high:  # fix: if low < high:
                middle = (low + high) // 2
                if ends[middle] <= i:  # finding: bounds
                    low = middle + 1
                else:
                    high = middle
        batch[i] = low
