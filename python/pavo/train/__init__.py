"""Rewards and sandboxes for training coding agents. See docs/reward.md and docs/sandbox.md."""

from pavo.train._adapters import areal_reward as areal_reward
from pavo.train._adapters import trl_reward as trl_reward
from pavo.train._adapters import verl_reward as verl_reward
from pavo.train._kernel_reward import KernelReward as KernelReward
from pavo.train._kernel_reward import kernel_reward as kernel_reward
from pavo.train._reward import Reward as Reward
from pavo.train._reward import reward as reward
from pavo.train._sandbox import Outcome as Outcome
from pavo.train._sandbox import Sandbox as Sandbox
from pavo.train._sandbox import SandboxError as SandboxError
from pavo.train._sandbox import SandboxWarning as SandboxWarning
