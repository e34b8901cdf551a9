"""The conversation with the optimiser, in lines on standard input and output."""

import os
import sys
from typing import TextIO


def take_standard_output() -> TextIO:
    """Returns it, and sends whatever a library prints there to standard error instead."""
    own = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1, encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return own


def read_line() -> str:
    """Empty at the end."""
    return sys.stdin.buffer.readline().decode()
