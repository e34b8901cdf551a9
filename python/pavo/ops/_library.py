"""Registers a function that launches kernels as an operator of PyTorch's.

    @operator("double")
    def _double(x: Tensor) -> Tensor:
        return double_kernel(unit_stride(x))

    @_double.fake
    def _(x: Tensor) -> Tensor:
        return x.new_empty(x.shape)

    _double.differentiate(lambda ctx, grad: _double(grad))

The annotations give the schema. Arguments are positional, and have no defaults. The function sees
real tensors, so it is the place to read strides and choose a configuration: whatever calls it is
traced by `torch.compile`. Its results share no memory with its arguments or with each other.

PyTorch's dispatcher costs more than a small kernel, so a call skips it when nothing would notice.
"""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import torch
from pavo.errors import DeviceError, InvalidKernelError, KernelWarning
from pavo.ops._operands import refuse
from torch import Tensor
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

# The fastest tilings fill the registers, and spill a few words. A kilobyte would be a fault.
SMALL_SPILL = r".*registers spill to memory. \d{1,3} bytes stored"
warnings.filterwarnings("ignore", SMALL_SPILL, KernelWarning, r"pavo\.ops\.(?!_register)")

_Function = TypeVar("_Function", bound=Callable[..., Any])

_libraries: list[Any] = []  # A registration lasts as long as its library.
_PLAIN_TENSORS = (Tensor, torch.nn.Parameter)
_dispatch_modes = torch._C._len_torch_dispatch_stack
_function_modes = torch._C._is_torch_function_mode_enabled
_transforms = torch._C._are_functorch_transforms_active
_transform_stack = torch._C._functorch.get_interpreter_stack
_DERIVATIVES = torch._C._functorch.TransformType.Jvp, torch._C._functorch.TransformType.Grad
_jit_trace = torch._C._get_tracing_state


def _is_observed() -> bool:
    """Whether a tracer, a transform or the profiler expects to see this thread's operators."""
    return bool(
        _dispatch_modes()
        or _function_modes()
        or _transforms()
        or _jit_trace()
        or profiler._is_profiler_enabled
    )


def needs_gradient(*tensors: Tensor | None) -> bool:
    """Under `vmap`, only the tensor inside a batched one says so."""
    if not torch.is_grad_enabled():
        return False
    for tensor in tensors:
        if tensor is None:
            continue
        while not is_dynamo_compiling() and torch._C._functorch.is_batchedtensor(tensor):
            tensor = torch._C._functorch.get_unwrapped(tensor)
        if tensor.requires_grad:
            return True
    return False


class Operator:
    """`torch.ops.NAMESPACE.NAME`, for a `name` of "NAMESPACE::NAME"."""

    def __init__(
        self, name: str, schema: str, run: Callable[..., Any], mutates: bool = False
    ) -> None:
        namespace, short_name = name.split("::")
        if hasattr(getattr(torch.ops, namespace), short_name):
            refuse(f"there is already an operator `{name}`", "choose another name")
        self._name = name
        self._run = run
        self._mutates = mutates
        self._backward: Callable[..., Any] = self._refuse_gradient
        self._save: Callable[..., None] | None = None
        self._library = torch.library.Library(namespace, "FRAGMENT")
        _libraries.append(self._library)
        self._library.define(short_name + schema, tags=[torch.Tag.pt2_compliant_tag])
        for device in ("CPU", "CUDA"):
            self._library.impl(short_name, run, device)
        self.overload = getattr(getattr(torch.ops, namespace), short_name).default
        self._record = self._refuse_recording if mutates else self._register_autograd()

    def fake(self, function: _Function) -> _Function:
        """Marks the function that gives the results' shapes, dtypes and exact strides."""
        torch.library.register_fake(self._name, function, lib=self._library)
        return function

    def differentiate(
        self, backward: Callable[..., Any], save: Callable[..., None] | None = None
    ) -> None:
        """`save(ctx, inputs, output)` keeps what `backward(ctx, *grads)` needs.

        They are as in `torch.autograd.Function`. Both are traced, so they launch kernels only
        through operators.
        """
        self._backward = backward
        self._save = save

    def __call__(self, *arguments: Any) -> Any:
        if is_dynamo_compiling():
            return self.overload(*arguments)
        if _is_observed():
            return self._dispatch(arguments)
        recorded = False
        for argument in arguments:
            if type(argument) in _PLAIN_TENSORS:
                if argument.is_meta or argument.is_neg():
                    return self._dispatch(arguments)
                recorded = recorded or argument.requires_grad
            elif isinstance(argument, Tensor):
                return self._dispatch(arguments)
        # A tangent must meet autograd's refusal, and not be dropped.
        if (recorded and torch.is_grad_enabled()) or forward_ad._current_level >= 0:
            return self._record(*arguments)
        return self._run(*arguments)

    def _dispatch(self, arguments: Sequence[Any]) -> Any:
        """The dispatcher would silently drop a tangent, or the gradient of an update in place."""
        if any(each.key() in _DERIVATIVES for each in _transform_stack() or ()):
            raise NotImplementedError(f"`torch.func` cannot differentiate `{self._name}`")
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        if forward_ad._current_level >= 0 and any(
            forward_ad.unpack_dual(each).tangent is not None for each in tensors
        ):
            raise NotImplementedError(f"`{self._name}` has no forward-mode derivative")
        if self._mutates and needs_gradient(*tensors):
            self._refuse_recording()
        return self.overload(*arguments)

    def _refuse_gradient(self, ctx: Any, *grads: Any) -> NoReturn:
        raise NotImplementedError(f"`{self._name}` has no gradient")

    def _refuse_recording(self, *arguments: Any) -> NoReturn:
        raise NotImplementedError(f"`{self._name}` updates a tensor in place, and has no gradient")

    def _register_autograd(self) -> Any:
        """Returns a call that records the same gradient without the dispatcher."""

        def save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
            if self._save is not None:
                self._save(ctx, inputs, output)

        def forward(ctx: Any, *inputs: Any) -> Any:
            output = self._run(*inputs)
            save(ctx, inputs, output)
            return output

        def backward(ctx: Any, *grads: Any) -> Any:
            return self._backward(ctx, *grads)

        torch.library.register_autograd(self._name, backward, setup_context=save, lib=self._library)
        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(self._name.replace("::", "_"), (torch.autograd.Function,), methods)
        return function.apply


def _other_than_hopper(arguments: Sequence[Any]) -> str | None:
    """The GPU or the target that a call is for, unless that is Hopper."""
    device = next(each.device for each in arguments if isinstance(each, Tensor))
    if device.type == "cuda" and torch.cuda.get_device_capability(device) != (9, 0):
        return str(torch.cuda.get_device_name(device))
    target = os.environ.get("PAVO_TARGET", "")
    return None if target in ("", "sm_90a") else f"PAVO_TARGET={target}"


def operator(name: str) -> Callable[[Callable[..., Any]], Operator]:
    """Registers the decorated function as `torch.ops.pavo.NAME`."""

    def register(run: Callable[..., Any]) -> Operator:
        def run_or_blame_gpu(*arguments: Any) -> Any:
            try:
                return run(*arguments)
            except InvalidKernelError as error:
                if error.kind != "resource" or not (other := _other_than_hopper(arguments)):
                    raise
                raise DeviceError(
                    f"error[usage]: `pavo::{name}` needs a Hopper GPU (sm_90a), such as an H100, "
                    f"and does not run on {other}"
                ) from error

        schema = torch.library.infer_schema(run, mutates_args=())
        return Operator(f"pavo::{name}", schema, run_or_blame_gpu)

    return register
