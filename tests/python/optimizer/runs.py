"""What the optimiser's tests share."""

import contextlib
import sqlite3
from pathlib import Path

PLAIN = Path(__file__).parent / "kernels"

# A wider tile is faster.
DOUBLE = """
    N = pv.dims("N")

    @pv.kernel(warps=4)
    def double(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
        pv.tag(x, lambda i: pv.Tag(i=i))
        pv.ensures(y, lambda i: pv.Tag(i=i))
        for i in pv.grid(pv.cdiv(N, 32)):
            pv.store(y.tile(i * 32, 32), 2 * pv.load(x.tile(i * 32, 32)))
"""


def rows(archive, table="attempts"):
    if not archive.exists():
        return []
    with contextlib.closing(sqlite3.connect(archive, timeout=30)) as database:
        database.row_factory = sqlite3.Row
        if not database.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
            return []
        return [dict(row) for row in database.execute(f"SELECT * FROM {table} ORDER BY 1, 2")]


def outcomes(archive):
    """Of the candidates, without the original."""
    return [row["outcome"] for row in rows(archive) if row["number"] > 0]


def children(pid):
    listed = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in listed for child in path.read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False
