"""What a sandbox returns, raises and warns of."""

from dataclasses import dataclass
from typing import Literal

from pavo.errors import Error

Status = Literal["ok", "error", "timeout", "memory", "output", "crashed"]


@dataclass(frozen=True)
class Outcome:
    """How a run ended. As for a script, `sys.exit(0)` is "ok" and any other exception "error".

    After any status but those two, the sandbox's variables are gone and its files remain.
    """

    status: Status
    stdout: str
    stderr: str


class SandboxError(Error, RuntimeError):
    """The sandbox itself failed or cannot be had. The candidate is not to blame."""

    kind = "sandbox"


class SandboxWarning(UserWarning):
    """The sandbox runs, but without isolation or without compression."""
