"""Calls an OpenAI-compatible server, with bounded retries. A request is sent again without any option it refuses."""

import asyncio
import ipaddress
import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any

import httpx

from clanka_common.tls import verify_for
from clankad.errors import ModelError, ModelUnavailable, RequestRefused, WindowExceeded
from clankad.model import response_limits, response_parsing
from clankad.model.request import Chunk, Request
from clankad.model.request_body import BodyBuilder, RefusedOption
from clankad.model.servers import PICTURE_REFUSAL, SERVERS, is_same_model
from clankad.settings import ModelSettings

MAX_RETRY_WAIT = 10.0
METADATA_TIMEOUT = 5.0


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
        """`socket` is a Unix socket to use in place of the URL's host. `title` names the model in errors."""
        self.name = settings.model or ""
        self.url = settings.base_url or ""
        self.local = is_local(self.url)
        self.body_builder = BodyBuilder(self.name, local=self.local)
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

    async def _attempt(self, body: dict[str, Any]) -> AsyncGenerator[Chunk, None]:
        url = f"{self.url}/chat/completions"
        request = self._http.build_request("POST", url, json=body, headers=await self._headers())
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._settings.timeout
        async with asyncio.timeout_at(deadline):
            response = await self._http.send(request, stream=True)
        async with aclosing(response):
            if not response.is_success or re.search("json|html", response.headers.get("content-type", "")):
                async with asyncio.timeout_at(deadline):
                    text = await response_limits.read_text(response)
                if not response.is_success:
                    retry_after = response_parsing.retry_after(response.headers)
                    raise response_parsing.ServerRefusal(response.status_code, text, retry_after)
                yield response_parsing.parse_chunk(text)
                return
            lines = response_limits.read_lines(response)
            while True:
                async with asyncio.timeout_at(deadline):
                    line = await anext(lines, None)
                if line is None:
                    return
                if chunk := response_parsing.parse_event_line(line):
                    # Only progress extends the deadline: a server can send comments and empty frames for ever.
                    if chunk.has_content or chunk.is_prompt_progress:
                        deadline = loop.time() + self._settings.timeout
                    yield chunk

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        failures, suspected = 0, set[RefusedOption]()
        while True:
            body = self.body_builder.body(request, suspected)
            started = False
            try:
                async with aclosing(self._attempt(body)) as chunks:
                    async for chunk in chunks:
                        started = started or bool(chunk.text or chunk.tool_calls)
                        self.body_builder.refused |= suspected
                        yield chunk
                return
            except response_parsing.ServerRefusal as refusal:
                if refusal.is_overflow and not started:
                    raise WindowExceeded(refusal.window) from None
                suspect = self.body_builder.refused_option(request, body, refusal)
                if suspect and suspect not in suspected:
                    suspected.add(suspect)
                    continue
                error = await self._error_for(refusal)
                retryable, wait = refusal.is_retryable, refusal.retry_after
            except httpx.HTTPError as broken:
                error, retryable, wait = self._unreachable(broken), True, None
            except TimeoutError:
                raise ModelUnavailable(
                    f"The {self._title} timed out: it sent nothing for {self._settings.timeout:g} s. "
                    "If it is only slow, raise `timeout` under [model]."
                ) from None
            failures += 1
            if started or not retryable or failures > self._settings.retries:
                raise error
            await asyncio.sleep(min(0.25 * 2**failures if wait is None else wait, MAX_RETRY_WAIT))

    def _unreachable(self, error: Exception) -> ModelUnavailable:
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return ModelUnavailable(
                f"Can't reach the {self._title} ({str(error) or 'timed out'}). "
                "Start its server, or choose another with `clanka model use`."
            )
        return ModelUnavailable(f"The connection to the {self._title} broke off. Try again.")

    async def _error_for(self, refusal: response_parsing.ServerRefusal) -> ModelError:
        if key := await self._api_key():
            refusal.body = refusal.body.replace(key, "[redacted API key]")
        advice = {
            401: f"Save a key with `clanka model use {self.url} --ask-key`.",
            402: "Check the account's credit.",
            404: "Check base_url and the model's name with `clanka model use`.",
        }.get(refusal.status, "Try again; `clanka model check` tests the server.")
        what = "failed" if refusal.status == 200 else f"answered {refusal.status}"
        message = f"The {self._title} {what}: {refusal.message.rstrip('.')}."
        is_about_picture = re.search(PICTURE_REFUSAL, refusal.message, re.IGNORECASE)
        if refusal.status in (400, 404, 415, 422, 500) and is_about_picture:
            return RequestRefused(message, of_picture=True)
        if refusal.status in (200, 400, 403, 413, 422, 500):
            return RequestRefused(f"{message} {advice}", of_picture=False)
        return ModelUnavailable(f"{message} {advice}")

    async def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """Posts to one of the server's own routes, outside /v1, and returns its JSON."""
        url = self.url.removesuffix("/v1") + path
        return await self._request_json("POST", url, json=body, timeout=self._settings.timeout)

    async def _get_metadata(self, url: str, headers: dict[str, str] | None = None) -> dict[str, Any]:
        return await self._request_json("GET", url, headers, timeout=METADATA_TIMEOUT)

    async def _request_json(
        self, method: str, url: str, headers: dict[str, str] | None = None, **options: Any
    ) -> dict[str, Any]:
        try:
            async with asyncio.timeout(self._settings.timeout):
                headers = headers or await self._headers()
                async with self._http.stream(method, url, headers=headers, **options) as response:
                    text = await response_limits.read_text(response)
            if not response.is_success:
                raise response_parsing.ServerRefusal(response.status_code, text)
            return dict(json.loads(text))
        except (httpx.HTTPError, TimeoutError) as error:
            raise self._unreachable(error) from None
        except response_parsing.ServerRefusal as refusal:
            raise await self._error_for(refusal) from None
        except (ValueError, TypeError, RecursionError):
            raise ModelError(f"{url} did not answer in JSON. Does base_url end in /v1?") from None

    async def _listed_models(self) -> dict[str, Any]:
        url = f"{self.url}/models"
        try:
            return await self._get_metadata(url)
        except ModelError:
            if key := await self._api_key():
                for templates in (server.listing_headers for server in SERVERS if server.listing_headers):
                    headers = {name: value.format(key=key) for name, value in templates.items()}
                    with suppress(ModelError):
                        return await self._get_metadata(url, headers)
            raise

    async def models(self) -> list[str]:
        listed = (await self._listed_models()).get("data") or []
        return [str(model["id"]) for model in listed if isinstance(model, dict) and "id" in model]

    def allow_more_reasoning(self, request: Request) -> bool:
        return self.body_builder.allow_more_reasoning(request)

    async def window(self) -> int | None:
        root = self.url.removesuffix("/v1")
        paths = [server.window_path for server in SERVERS if server.window_path and self.local]
        lookups = self._listed_models(), *(self._get_metadata(root + path) for path in paths)
        answers = await asyncio.gather(*lookups, return_exceptions=True)
        for answer in answers:
            if isinstance(answer, dict) and (size := _window_in(answer, self.name)):
                return size
        return None


def _window_in(answer: dict[str, Any], name: str) -> int | None:
    listed = answer.get("data") or answer.get("models")
    entries = [
        entry
        for entry in (listed if isinstance(listed, list) else [])
        if isinstance(entry, dict) and is_same_model(str(entry.get("id") or entry.get("name")), name)
    ]
    for entry in (*entries, answer.get("default_generation_settings")):
        for key in ("n_ctx", "loaded_context_length", "max_model_len", "context_length", "max_input_tokens"):
            if isinstance(entry, dict) and isinstance(size := entry.get(key), int) and size > 0:
                return size
    return None
