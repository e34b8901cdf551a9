"""softmax against a device copy of the same bytes: python benchmarks/softmax.py"""

import torch
from common import race, sample

ROWS, COLUMNS = 262144, 1024


def main() -> None:
    softmax = sample("softmax")
    x = torch.randn(ROWS, COLUMNS, device="cuda")
    y = torch.empty_like(x)
    ratio, ours, peer = race(lambda: softmax(x, y), lambda: y.copy_(x))
    softmax(x, y.fill_(float("nan")))
    torch.testing.assert_close(y, torch.softmax(x, 1), rtol=1e-4, atol=0)
    gigabytes = 2e-9 * x.nbytes
    print(torch.cuda.get_device_name())
    print(
        f"softmax {ROWS}x{COLUMNS}: {ratio:.3f}x a copy "
        f"({gigabytes / ours:.0f} against {gigabytes / peer:.0f} GB/s)"
    )


if __name__ == "__main__":
    main()
