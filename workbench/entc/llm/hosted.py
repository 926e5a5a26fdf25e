"""The base class of models that are reached through a provider's SDK."""

import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from http import HTTPStatus
from importlib import import_module
from random import uniform
from time import sleep
from types import ModuleType
from typing import Any, ClassVar, override
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec

from entc.errors import EntcError
from entc.llm.completion import Completion, Json
from entc.llm.errors import ProviderError
from entc.llm.http_errors import (
    get_retry_delay,
    is_content_filter_error,
    is_quota_error,
    is_transient_error,
    parse_error,
)
from entc.llm.model import Model
from entc.masking import mask_data
from entc.traces.io import decode_python_json

DEFAULT_REQUEST_TIMEOUT_SECONDS = 300
DEFAULT_RETRIES = 5
INITIAL_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 8
MAX_RETRY_AFTER_SECONDS = 3600
MAX_ERROR_LENGTH = 400
MAX_TOOL_NAME_LENGTH = 64

_INVALID_REQUEST_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_CONTENT)
_CONFIGURATION_ERROR_STATUSES = (
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.PAYMENT_REQUIRED,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.NOT_FOUND,
)
_TOOL_OPTIONS = ("tool_choice", "parallel_tool_calls")


class _TransientError(ProviderError):
    """A request failed, and may succeed if it is repeated. `delay` is the server's `Retry-After`, in seconds."""

    def __init__(self, message: str, delay: float | None = None) -> None:
        super().__init__(message)
        self.delay = delay


@dataclass
class HostedModel(Model):
    """A model on an HTTP server. A subclass translates requests and responses for one provider's API."""

    provider: ClassVar[str]
    """The prefix in `PROVIDER:MODEL`. The SDK, the extra and the environment variables are named after it."""

    name: str
    base_url: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    timeout: float = DEFAULT_REQUEST_TIMEOUT_SECONDS
    retries: int = DEFAULT_RETRIES
    reasoning_effort: str | None = None
    request_options: Mapping[str, Any] = field(default_factory=dict)
    """Fields that are merged into the body of each request. None removes a field."""

    @abstractmethod
    def _create_client(self, base_url: str | None, **options: Any) -> Any:
        """Return the SDK's client for `base_url`."""

    @abstractmethod
    def _send_request(self, messages: Sequence[Json], tools: Sequence[Json], schema: Json | None) -> bytes:
        """Send one chat request, and return the response body."""

    @abstractmethod
    def _parse_response(self, body: bytes, messages: Sequence[Json], tools: Sequence[Json]) -> Completion:
        """Return the completion of `messages` and `tools` in `body`. Raises `msgspec.DecodeError` if there is none."""

    @property
    @override
    def identity(self) -> Json:
        return drop_none_values(
            {
                "model": str(self),
                "server": self._server_name or None,
                "temperature": self.temperature,
                "max_tokens": self.max_tokens,
                "reasoning_effort": self.reasoning_effort,
                "request_options": mask_data(dict(self.request_options)) or None,
            }
        )

    @override
    def prepare(self) -> None:
        _ = self._client

    @override
    def copy_without_token_limit(self) -> Model:
        return replace(self, max_tokens=None) if self.max_tokens else self

    @override
    def chat(self, messages: Sequence[Json], tools: Sequence[Json] = (), schema: Json | None = None) -> Completion:
        # The SDKs' own retries are disabled: they repeat a request whose quota is exhausted, and cap `Retry-After`.
        for attempt in range(self.retries):
            delay = None
            try:
                completion = self._request_completion(messages, tools, schema)
                if completion.stop_reason != "aborted":
                    return completion
            except _TransientError as error:
                delay = error.delay
            sleep(delay or min(INITIAL_BACKOFF_SECONDS * 2**attempt, MAX_BACKOFF_SECONDS) * uniform(0.75, 1))
        return self._request_completion(messages, tools, schema)

    def _request_completion(self, messages: Sequence[Json], tools: Sequence[Json], schema: Json | None) -> Completion:
        """Send one request, and translate the SDK's exceptions."""
        sdk = self._sdk
        try:
            body = self._send_request(messages, tools, schema)
        except sdk.APIStatusError as error:
            if completion := self._handle_reported_error(error.status_code, error.response.text):
                return completion
            if schema and error.status_code in _INVALID_REQUEST_STATUSES:
                return self._request_completion(messages, tools, schema=None)  # Not every server can enforce a schema.
            raise self._convert_http_error(error.status_code, error.response.headers, error.response.text) from None
        except sdk.APIError as error:
            cause = f"no response from {self._server_name or self.provider}: {error.__cause__ or error.message}"
            raise _TransientError(self._format_error(cause)) from None
        text = body.decode(errors="replace")
        if completion := self._handle_reported_error(HTTPStatus.OK, text):
            return completion
        if not parse_error(text):
            with suppress(msgspec.DecodeError, ValueError, RecursionError):
                standard_json = msgspec.json.encode(decode_python_json(text.encode()))
                return self._parse_response(standard_json, messages, tools)
        # Gateways report an upstream outage as HTTP 200, with an `error` or without a completion.
        raise _TransientError(self._format_error(f"the response contains no completion: {text}"))

    def _handle_reported_error(self, status: int, body: str) -> Completion | None:
        """Return a filtered completion if `body` reports a content filter, and raise `EntcError` if it reports a quota.

        Neither depends on `status`, because providers report both with several statuses, including 200.
        """
        error = parse_error(body)
        if is_quota_error(error):
            advice = "the account's quota is exhausted: add credit or raise its limit, then rerun"
            raise EntcError(f"{self._format_error(f'HTTP {status}: {body}')}; {advice}") from None
        if is_content_filter_error(error):
            return Completion({"role": "assistant", "content": ""}, stop_reason="filtered")
        return None

    def _convert_http_error(self, status: int, headers: Mapping[str, str], body: str) -> Exception:
        """Return the exception for an error response. An `EntcError` stops the run, since every request would fail."""
        message = self._format_error(f"HTTP {status}: {body}")
        if status in _CONFIGURATION_ERROR_STATUSES:
            advice = f"check the model name, the base URL, {self._api_key_variable} and the account's credit"
            return EntcError(f"{message}; {advice}")
        if not is_transient_error(status, headers):
            return ProviderError(message)
        delay = get_retry_delay(headers)
        if delay and delay > MAX_RETRY_AFTER_SECONDS:
            return EntcError(f"{message}; the server accepts no request for {delay:,.0f} s: rerun after that")
        return _TransientError(message, delay)

    def _apply_request_options(self, parameters: Json) -> Json:
        """Return the request body `parameters` with `request_options` merged in, and without None values."""
        options = dict(self.request_options)
        if not parameters.get("tools"):  # Providers reject a tool option in a request that has no tools.
            options = {name: value for name, value in options.items() if name not in _TOOL_OPTIONS}
        return drop_none_values(_merge_objects(parameters, options))

    def _format_error(self, cause: str) -> str:
        """Return `cause` on one line with secrets masked, because servers echo the credentials that they reject."""
        url = urlsplit(self.base_url or "")
        url_secrets = {"password": unquote(url.password or ""), "secrets": dict(parse_qsl(url.query))}
        masked_cause, _ = mask_data([cause, url_secrets])
        return f"{self}: {' '.join(masked_cause.split())[:MAX_ERROR_LENGTH]}"

    @cached_property
    def _server_name(self) -> str:
        """The host, port and path of `base_url`, without credentials."""
        url = urlsplit(self.base_url or "")
        return str(mask_data(url.netloc.rpartition("@")[2] + url.path.rstrip("/")))

    @cached_property
    def _client(self) -> Any:
        api_key = os.environ.get(self._api_key_variable, "").strip()
        if not api_key and not self.base_url:
            raise EntcError(f"{self}: set {self._api_key_variable}, or pass --base-url for a self-hosted server")
        if not (api_key.isascii() and api_key.isprintable()):
            raise EntcError(f"{self}: {self._api_key_variable} contains a line break or a character that is not ASCII")
        # The query is passed separately, because the SDKs would append their path after it.
        url, _, query = (self.base_url or "").partition("?")
        return self._create_client(
            url or None,
            api_key=api_key or "unused",  # A local server needs no key, but the SDKs require one.
            default_query=dict(parse_qsl(query)),
            timeout=self.timeout,
            max_retries=0,
        )

    @property
    def _api_key_variable(self) -> str:
        return f"{self.provider.upper()}_API_KEY"

    @cached_property
    def _sdk(self) -> ModuleType:
        try:
            return import_module(self.provider)
        except ImportError:
            raise EntcError(f"{self} requires the {self.provider} SDK: pip install 'entc[{self.provider}]'") from None

    @override
    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    @override
    def __getstate__(self) -> dict[str, Any]:
        # The cached client contains the API key and open sockets, so each cluster worker creates its own.
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


def sanitize_tool_name(name: str, tools: Sequence[Json]) -> str:
    """Return `name` in a form that providers accept in the message history, since a model may invent an invalid one.

    The name of one of `tools` is never changed, because the model would copy the changed spelling.
    """
    if any(tool["function"]["name"] == name for tool in tools):
        return name
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:MAX_TOOL_NAME_LENGTH] or "unnamed"


def _merge_objects(base: Json, overrides: Json) -> Json:
    """Return `base` updated with `overrides`, recursively where both have an object."""
    return base | {
        key: _merge_objects(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }


def drop_none_values(mapping: Json) -> Json:
    """Return a copy of `mapping` without the keys whose value is None."""
    return {key: value for key, value in mapping.items() if value is not None}
