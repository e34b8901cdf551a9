"""What a call of a kernel raises. The message is the finding as `pavo check` prints it."""


class Error(Exception):
    """The base of Pavo's exceptions."""

    kind: str = "usage"
    """The finding's stable name, such as "tag-mismatch"."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument breaks a rule of the kernel's. Nothing was launched and nothing written."""


class InvalidKernelError(Error):
    """The kernel has a syntax, type, resource or vacuous finding."""


class RefutedError(Error):
    """The kernel is wrong, and the message shows a case in which it goes wrong."""


class DeviceError(Error, RuntimeError):
    """The driver, NVRTC or a supported GPU is missing, or refused a request."""


class InternalError(Error, RuntimeError):
    """A fault in Pavo itself."""


class KernelWarning(UserWarning):
    """The kernel runs, but its proof is undecided or its code is needlessly slow."""
