"""Asks a language model for the optimiser, through its vendor's SDK.

The first line in names the model, and each later one is a request. Each line out is a `Reply`.
Nothing that leaves this process holds a key.
"""

import dataclasses
import importlib
import json
import os
import re
import urllib.parse
from typing import Any, Literal

from pavo._bridges.lines import read_line, take_standard_output

_RETRIES = 4  # The SDKs back off, and honour Retry-After.
_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
}
_SHORTEST_SECRET = 6  # Anything shorter is a placeholder, which may well occur in code.
_BUSY_STATUSES = (408, 429)
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|prompt is too long|maximum context", re.I
)
_LONGEST_ERROR = 500


@dataclasses.dataclass(frozen=True)
class Reply:
    kind: Literal["text", "truncated", "refused", "overflow", "busy", "failed"]
    text: str = ""
    tokens: int = 0


class Unusable(Exception):
    """The model cannot be asked at all."""


def _as_json(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return value


class Model:
    def __init__(self, name: str, url: str, fields: dict[str, str]) -> None:
        self._vendor, _, self._name = name.partition(":")
        if self._vendor not in _KEY_VARIABLES or not self._name:
            raise Unusable(f"--model takes openai:NAME or anthropic:NAME, but got `{name}`")
        try:
            self._sdk = importlib.import_module(self._vendor)
        except ImportError:
            raise Unusable(
                f"--model needs the package {self._vendor}: pip install 'pavo-gpu[models]'"
            ) from None
        self._fields = {field: _as_json(value) for field, value in fields.items()}
        url = url or os.environ.get(f"{self._vendor.upper()}_BASE_URL", "")
        if url and not url.startswith(("http://", "https://")):
            raise Unusable("--model-url must start with http:// or https://")
        variables = _KEY_VARIABLES[self._vendor]
        has_key = any(os.environ.get(variable) for variable in variables)
        if not has_key and not url:
            raise Unusable(f"--model needs a key in ${variables[0]}, or a --model-url")
        client = self._sdk.OpenAI if self._vendor == "openai" else self._sdk.Anthropic
        # A local server needs no key, but the SDKs do.
        key = {} if has_key else {"api_key": "none"}
        # The SDKs would append their path to a query.
        base, _, query = url.partition("?")
        parameters = dict(urllib.parse.parse_qsl(query))
        self._client = client(
            base_url=base or None, default_query=parameters, max_retries=_RETRIES, **key
        )

    def ask(
        self, system: str, messages: list[dict[str, str]], most_tokens: int, seconds: float
    ) -> Reply:
        ask = self._ask_openai if self._vendor == "openai" else self._ask_anthropic
        options = {"model": self._name, "timeout": seconds, "extra_body": self._fields}
        try:
            return ask(system, messages, most_tokens, options)
        except self._sdk.APITimeoutError:
            return Reply("busy", "the time ran out before it answered")
        except self._sdk.APIConnectionError as error:
            return Reply("failed", f"cannot reach {self._client.base_url.host}: {error.__cause__}")
        except self._sdk.APIStatusError as error:
            return self._explain(error.status_code, error.message)
        except (self._sdk.APIError, AttributeError, LookupError, TypeError, ValueError) as error:
            return Reply("failed", f"its answer is not in the {self._vendor} protocol: {error}")

    @staticmethod
    def _explain(status: int, message: str) -> Reply:
        if status == 413 or (status != 429 and _OVERFLOW.search(message)):
            return Reply("overflow", message)
        if status in _BUSY_STATUSES or status >= 500:
            return Reply("busy", f"it was still busy after {_RETRIES} retries: {message}")
        return Reply("failed", message)

    def _ask_openai(
        self, system: str, messages: list[dict[str, str]], most_tokens: int, options: dict[str, Any]
    ) -> Reply:
        # Some servers know only the older name of the limit, which a user can then give.
        limit = {} if "max_tokens" in self._fields else {"max_completion_tokens": most_tokens}
        answer = self._client.chat.completions.create(
            messages=[{"role": "system", "content": system}, *messages], **limit, **options
        )
        choice = answer.choices[0]
        tokens = (answer.usage.total_tokens or 0) if answer.usage else 0
        if choice.message.refusal or choice.finish_reason == "content_filter":
            return Reply("refused", choice.message.refusal or "a content filter stopped it", tokens)
        text = str(choice.message.content or "")
        return Reply("truncated" if choice.finish_reason == "length" else "text", text, tokens)

    def _ask_anthropic(
        self, system: str, messages: list[dict[str, str]], most_tokens: int, options: dict[str, Any]
    ) -> Reply:
        answer = self._client.messages.create(
            system=system, messages=messages, max_tokens=most_tokens, **options
        )
        usage = answer.usage
        cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        tokens = usage.input_tokens + usage.output_tokens + cached
        text = "".join(block.text for block in answer.content if block.type == "text")
        if answer.stop_reason == "refusal":
            return Reply("refused", text or "it gave no reason", tokens)
        is_cut = answer.stop_reason in ("max_tokens", "model_context_window_exceeded")
        return Reply("truncated" if is_cut else "text", text, tokens)


def _secrets(url: str) -> list[str]:
    """The longest first, since one may hold another."""
    found = [os.environ.get(name, "").strip() for each in _KEY_VARIABLES.values() for name in each]
    for address in (url, *(os.environ.get(f"{v.upper()}_BASE_URL", "") for v in _KEY_VARIABLES)):
        found += re.findall(r"//[^/@]*:([^/@]*)@", address)
        found += [value for _, value in urllib.parse.parse_qsl(address.partition("?")[2])]
    return sorted((each for each in found if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)


def main() -> None:
    output = take_standard_output()
    settings = json.loads(read_line())
    secrets = _secrets(settings["url"])

    def send(reply: Reply) -> None:
        text = reply.text.encode(errors="replace").decode()
        for secret in secrets:
            text = text.replace(secret, "[key]")
        if reply.kind not in ("text", "truncated"):
            text = text[:_LONGEST_ERROR]
        print(json.dumps(dataclasses.asdict(reply) | {"text": text}), file=output)

    # A traceback could show a key.
    try:
        model = Model(**settings)
        send(Reply("text"))
        while line := read_line():
            send(model.ask(**json.loads(line)))
    except Exception as error:
        send(Reply("failed", str(error)))


if __name__ == "__main__":
    main()
