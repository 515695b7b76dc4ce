"""An OpenAI-compatible server, with bounded retries. It learns which options this one refuses."""

import asyncio
import ipaddress
import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any

import httpx

from clanka_client.tls import verify_for
from clankad.errors import ModelError, ModelUnavailable, WindowExceeded
from clankad.model import wire
from clankad.model.request import Chunk, Message, Request, alternating
from clankad.settings import ModelSettings

LONGEST_WAIT = 10.0
ASKING_TIMEOUT = 5.0
# What a refusal says when the server objects to one part of a request.
_OBJECTIONS = {
    "max_tokens": r"max_completion_tokens",
    "response_format": r"response_format|json_schema|grammar",
    "reasoning_effort": r"reasoning_effort|think",
    "stream_options": r"stream_options",
    "temperature": r"temperature",
    "tools": r"tool|function",
    "system": r"system (?:role|message|prompt)s? (?:\w+ )?(?:not|un)|not support\w* .{0,12}system|roles must alternate",
}


def is_local(base_url: str) -> bool:
    host = httpx.URL(base_url).host
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal", ".lan", ".localhost"))


class Endpoint:
    def __init__(
        self,
        settings: ModelSettings,
        api_key: Callable[[], Awaitable[str | None]],
        *,
        socket: str | None = None,
        title: str | None = None,
    ) -> None:
        """`socket` is a Unix socket that stands in for the URL's host. `title` names the model in errors."""
        self.name = settings.model or ""
        self.url = settings.base_url or ""
        self.local = is_local(self.url)
        self.refused: set[str] = set()
        self._title = title or f"model at {self.url}"
        self._settings = settings
        self._api_key = api_key
        # A proxy variable must not capture traffic meant for this machine.
        self._http = httpx.AsyncClient(
            trust_env=not self.local,
            timeout=httpx.Timeout(None, connect=10),
            verify=verify_for(self.url),
            transport=httpx.AsyncHTTPTransport(uds=socket) if socket else None,
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def _headers(self) -> dict[str, str]:
        key = await self._api_key()
        return {"Authorization": f"Bearer {key}"} if key else {}

    def _body(self, request: Request) -> dict[str, Any]:
        messages = request.messages
        if "system" in self.refused and messages[0]["role"] == "system":
            messages = alternating([Message(role="user", content=messages[0]["content"]), *messages[1:]])
        limit = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
        body: dict[str, Any] = {
            "model": self.name,
            "messages": request.in_full or messages,
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": request.temperature,
            limit: request.max_tokens,
        }
        if request.tools:
            body["tools"] = request.tools
        if request.schema:
            # Length limits rein in a small model, but hosted strict modes may refuse them.
            schema = json.loads(
                json.dumps(request.schema),
                object_hook=lambda node: {k: v for k, v in node.items() if self.local or k != "maxLength"},
            )
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": schema["title"], "strict": True, "schema": schema},
            }
            if self.local:
                body["reasoning_effort"] = "none"
        return {
            option: value for option, value in body.items() if option not in self.refused
        } | request.options

    def _adapt(self, refusal: wire.Refusal, body: dict[str, Any]) -> bool:
        if refusal.status not in (400, 422, 500) and (refusal.status, "tools" in body) != (404, True):
            return False
        for option, objection in _OBJECTIONS.items():
            sent = option in body or (option == "system" and body["messages"][0]["role"] == "system")
            if sent and re.search(objection, refusal.body, re.IGNORECASE):
                self.refused.add(option)
                return True
        return False

    async def _attempt(self, body: dict[str, Any]) -> AsyncGenerator[Chunk, None]:
        call = self._http.build_request(
            "POST", f"{self.url}/chat/completions", json=body, headers=await self._headers()
        )
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._settings.timeout
        async with asyncio.timeout_at(deadline):
            response = await self._http.send(call, stream=True)
        async with aclosing(response):
            if not response.is_success or re.search("json|html", response.headers.get("content-type", "")):
                async with asyncio.timeout_at(deadline):
                    await response.aread()
                if not response.is_success:
                    raise wire.Refusal(
                        response.status_code, response.text, wire.retry_after(response.headers)
                    )
                yield wire.read_document(response.text)
                return
            # Not aiter_lines, which also splits at U+2028 inside a JSON string.
            pending = ""
            arriving = response.aiter_text()
            while True:
                async with asyncio.timeout_at(deadline):
                    more = await anext(arriving, None)
                *lines, pending = (pending + ("\n" if more is None else more)).split("\n")
                for chunk in filter(None, map(wire.read_line, lines)):
                    # Keep-alive comments don't count: a server can send those for ever.
                    deadline = loop.time() + self._settings.timeout
                    yield chunk
                if more is None:
                    return

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        failures = 0
        while True:
            body = self._body(request)
            started = False
            try:
                async with aclosing(self._attempt(body)) as chunks:
                    async for chunk in chunks:
                        started = started or bool(chunk.text or chunk.tool_calls)
                        yield chunk
                return
            except wire.Refusal as refusal:
                if refusal.overflowed and not started:
                    raise WindowExceeded(refusal.window) from None
                if self._adapt(refusal, {key: body[key] for key in body.keys() - request.options.keys()}):
                    continue
                error, passing, wait = await self._explain(refusal), refusal.passing, refusal.retry_after
            except httpx.HTTPError as broken:
                error, passing, wait = self._unreachable(broken), True, None
            except TimeoutError:
                raise ModelUnavailable(
                    f"The {self._title} timed out: it sent nothing for {self._settings.timeout:g} s. "
                    "If it is only slow, raise `timeout` under [model]."
                ) from None
            failures += 1
            if started or not passing or failures > self._settings.retries:
                raise error
            await asyncio.sleep(min(0.25 * 2**failures if wait is None else wait, LONGEST_WAIT))

    def _unreachable(self, error: httpx.HTTPError) -> ModelUnavailable:
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return ModelUnavailable(
                f"Can't reach the {self._title} ({str(error) or 'timed out'}). "
                "Start its server, or choose another with `clanka model use`."
            )
        return ModelUnavailable(f"The connection to the {self._title} broke off. Try again.")

    async def _explain(self, refusal: wire.Refusal) -> ModelError:
        if key := await self._api_key():
            refusal.body = refusal.body.replace(key, "[redacted API key]")
        advice = {
            401: f"Save a key with `clanka model use {self.url} --ask-key`.",
            402: "Check the account's credit.",
            404: "Check base_url and the model's name with `clanka model use`.",
        }.get(refusal.status, "Try again; `clanka model check` tests the server.")
        what = "failed" if refusal.status == 200 else f"answered {refusal.status}"
        about_this_request = refusal.status in (200, 400, 403, 413, 422, 500)
        kind = ModelError if about_this_request else ModelUnavailable
        return kind(f"The {self._title} {what}: {refusal.message.rstrip('.')}. {advice}")

    async def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """To a route of the server's own, outside /v1."""
        url = self.url.removesuffix("/v1") + path
        return await self._json("POST", url, json=body, timeout=self._settings.timeout)

    async def _listing(self, url: str) -> dict[str, Any]:
        return await self._json("GET", url, timeout=ASKING_TIMEOUT)

    async def _json(self, method: str, url: str, **options: Any) -> dict[str, Any]:
        try:
            response = await self._http.request(method, url, headers=await self._headers(), **options)
        except httpx.HTTPError as error:
            raise self._unreachable(error) from None
        if not response.is_success:
            raise await self._explain(wire.Refusal(response.status_code, response.text))
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise ModelError(f"{url} did not answer in JSON. Does base_url end in /v1?") from None

    async def models(self) -> list[str]:
        listed = (await self._listing(f"{self.url}/models")).get("data") or []
        return [str(model["id"]) for model in listed if isinstance(model, dict) and "id" in model]

    async def window(self) -> int | None:
        root = self.url.removesuffix("/v1")
        places = [f"{self.url}/models"]
        if self.local:  # llama.cpp, Ollama and LM Studio each tell it somewhere else.
            places += [f"{root}/props", f"{root}/api/ps", f"{root}/api/v0/models"]
        answers = await asyncio.gather(*map(self._listing, places), return_exceptions=True)
        for answer in answers:
            if isinstance(answer, dict) and (size := _window_in(answer, self.name)):
                return size
        return None


def _window_in(answer: dict[str, Any], name: str) -> int | None:
    listed = answer.get("data") or answer.get("models")
    entries = [
        entry
        for entry in (listed if isinstance(listed, list) else [])
        if isinstance(entry, dict) and (entry.get("id") or entry.get("name")) in (name, f"{name}:latest")
    ]
    for entry in (*entries, answer.get("default_generation_settings")):
        for key in ("n_ctx", "loaded_context_length", "max_model_len", "context_length"):
            if isinstance(entry, dict) and isinstance(size := entry.get(key), int) and size > 0:
                return size
    return None
