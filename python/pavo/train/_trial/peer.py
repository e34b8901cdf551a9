"""One end of the socket between the tests and the candidate. Either end may ask and answer."""

import json
import socket
import sys
import types
from typing import Any

from pavo.train._trial import data
from pavo.train._trial.remote import OPERATIONS, Remote

_LONGEST_MESSAGE = 1 << 26
_SMALL = 1 << 62
_INSIDES = (types.ModuleType, types.FrameType, types.CodeType, types.TracebackType)


class CandidateFailure(BaseException):
    """It has died, run out of time or broken the protocol. No `except Exception` catches that."""


class Peer:
    def __init__(self, channel: socket.socket, trusts_other: bool) -> None:
        self.channel = channel
        self._incoming = channel.makefile("rb")
        self._trusts_other = trusts_other
        self._lent: dict[int, Any] = {}
        self._borrowed: dict[int, Any] = {}

    def lend(self, value: Any) -> int:
        if not self._trusts_other and isinstance(value, _INSIDES):
            raise AttributeError("the candidate may not see inside the tests")
        self._lent[id(value)] = value
        return id(value)

    def encode(self, value: Any) -> Any:
        if type(value) is Remote:
            return ["yours", value._number]
        value = data.as_builtin(value)
        if value is None or type(value) in (bool, str, float):
            return value
        if type(value) is int and abs(value) < _SMALL:
            return value
        if taken := data.take_apart(value):
            return [taken[0], *map(self.encode, taken[1])]
        if isinstance(value, BaseException):
            fields = {name: each for name, each in vars(value).items() if name[0] != "_"}
            return ["error", *map(self.encode, (type(value), value.args, fields, str(value)))]
        if isinstance(value, type):
            if "_lent_as" in vars(value):
                return ["yours", vars(value)["_lent_as"]]
            is_error = issubclass(value, BaseException)
            known = sys.stdlib_module_names if is_error else ("builtins",)
            if value.__module__.partition(".")[0] in known:
                return ["type", value.__module__, value.__name__]
            if is_error:
                base = next(each for each in value.__bases__ if issubclass(each, BaseException))
                return ["error type", self.lend(value), value.__name__, self.encode(base)]
        return ["mine", self.lend(value)]

    def decode(self, code: Any) -> Any:
        if not isinstance(code, list):
            return code
        tag, parts = code[0], [self.decode(part) for part in code[1:]]
        if tag == "yours":
            return self._lent[parts[0]]
        if tag == "mine":
            return self._borrowed.setdefault(parts[0], Remote(self, parts[0]))
        if tag == "type":
            found = getattr(sys.modules.get(parts[0]), parts[1], Exception)
            is_safe = isinstance(found, type) and (
                parts[0] == "builtins" or issubclass(found, BaseException)
            )
            # Some of unittest's own exceptions end a test as if it had passed.
            return found if is_safe and not found.__module__.startswith("unittest") else Exception
        if tag == "error type":
            number, name, base = parts
            members = {"_lent_as": number, "__str__": lambda error: getattr(error, "_text", "")}
            return self._borrowed.setdefault(number, type(name, (base,), members))
        if tag == "error":
            return _rebuilt_error(*parts)
        return data.put_together(tag, parts)

    def send(self, *message: Any) -> None:
        self.channel.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> list[Any]:
        line = self._incoming.readline(_LONGEST_MESSAGE)
        if not line.endswith(b"\n"):
            raise ConnectionError("it sent too much" if line else "its process has ended")
        return [self.decode(part) for part in json.loads(line)]

    def ask(self, operation: str, target: Remote, /, *operands: Any, **keywords: Any) -> Any:
        request = [self.encode(part) for part in (target, operands, keywords)]
        try:
            self.send("ask", operation, *request)
            while (message := self.receive())[0] == "ask":
                self.answer(*message[1:])
            kind, result, changed = message
            arguments = [*operands, *keywords.values()]
            for place, contents in changed.items():
                if data.is_mutable(arguments[place]):
                    data.overwrite(arguments[place], contents)
        except Exception as error:
            self.channel.close()
            self._incoming.close()
            raise CandidateFailure(f"the candidate does not answer: {error}") from None
        if kind == "returned":
            return result
        # Outside `next`, a StopIteration would quietly cut short a loop of the tests'.
        is_stray = isinstance(result, StopIteration) and operation != "next"
        if isinstance(result, Exception | SystemExit) and not is_stray:
            raise result
        raise CandidateFailure(f"the candidate was stopped: {result!s:.200}")

    def perform(self, operation: str, target: Any, operands: Any, keywords: Any) -> Any:
        if not self._trusts_other:
            is_private = operation.endswith("attr") and operands[0].startswith("_")
            if is_private or self._lent.get(id(target)) is not target:
                raise AttributeError("the candidate may not see inside the tests")
        return OPERATIONS[operation](target, *operands, **keywords)

    def answer(self, operation: str, target: Any, operands: Any, keywords: Any) -> None:
        arguments = dict(enumerate([*operands, *keywords.values()]))
        before = {at: self.encode(each) for at, each in arguments.items() if data.is_mutable(each)}
        try:
            outcome = "returned", self.encode(self.perform(operation, target, operands, keywords))
        except BaseException as error:
            outcome = "raised", self.encode(error)
        changed = {at: arguments[at] for at in before if self.encode(arguments[at]) != before[at]}
        self.send(*outcome, self.encode(changed))


def _rebuilt_error(kind: Any, args: tuple[Any, ...], fields: dict[str, Any], text: str) -> Any:
    """No constructor is run, since the other side chooses the class."""
    if not issubclass(kind, BaseException):
        raise TypeError("an error is not an exception")
    error = kind.__new__(kind)
    error.args = args
    vars(error).update({name: each for name, each in fields.items() if name[0] != "_"}, _text=text)
    return error
