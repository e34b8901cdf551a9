"""Cheap, isolated places in which to run candidate programs. See docs/sandbox.md."""

from pavo.train._sandbox.results import Outcome as Outcome
from pavo.train._sandbox.results import SandboxError as SandboxError
from pavo.train._sandbox.results import SandboxWarning as SandboxWarning
from pavo.train._sandbox.sandbox import Sandbox as Sandbox
