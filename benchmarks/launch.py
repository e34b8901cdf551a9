"""The host's time for a warm launch, against Triton's: python benchmarks/launch.py"""

import statistics
import time
from collections.abc import Callable

import torch
import triton
import triton.language as tl
from common import sample

CALLS = 500  # Few enough that the driver's queue never fills.


@triton.jit  # type: ignore[untyped-decorator]
def triton_softmax(
    x: tl.tensor, y: tl.tensor, x_stride: int, y_stride: int, n: int, BLOCK: tl.constexpr
) -> None:
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * x_stride + columns, mask=columns < n, other=-float("inf"))
    weights = tl.exp(values - tl.max(values, 0))
    tl.store(y + row * y_stride + columns, weights / tl.sum(weights, 0), mask=columns < n)


def microseconds(launch: Callable[[], object]) -> float:
    launch()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        launch()
    return 1e6 * (time.perf_counter() - start) / CALLS


def main() -> None:
    softmax, gemm = sample("softmax"), sample("gemm_hopper")
    x, y = torch.randn(2, 4, 1024, device="cuda")
    a, b, c = torch.randn(3, 64, 64, device="cuda", dtype=torch.bfloat16)
    launches: dict[str, Callable[[], object]] = {
        "Triton softmax": lambda: triton_softmax[(4,)](x, y, 1024, 1024, 1024, BLOCK=1024),
        "softmax": lambda: softmax(x, y),
        "softmax with a Const": lambda: softmax(x, y, BLOCK=1024),
        "softmax, allocating": lambda: softmax(x),
        "gemm_hopper, 3 tensor maps": lambda: gemm(a, b, c),
    }
    rounds = [{name: microseconds(launch) for name, launch in launches.items()} for _ in range(15)]
    torch.testing.assert_close(y, torch.softmax(x, 1))
    times = {name: statistics.median(each[name] for each in rounds) for name in launches}
    print(torch.cuda.get_device_name())
    for name, cost in times.items():
        print(f"{name}: {cost:.1f} us, {cost / times['Triton softmax']:.2f} of Triton's")


if __name__ == "__main__":
    main()
