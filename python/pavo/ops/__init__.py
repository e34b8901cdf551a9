"""PyTorch operators whose kernels are written in Pavo, and proved for every shape."""

from importlib.util import find_spec as _find_spec

if _find_spec("torch") is None:
    raise ModuleNotFoundError(
        "`pavo.ops` needs PyTorch, which is not installed: pip install 'pavo-gpu[torch]'",
        name="torch",
    )

# isort: split
