"""The methods of `Client` that are about the daemon as a whole."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote

from clanka_client import shapes
from clanka_client.connection import Connection
from clanka_client.payloads import without_none


class DaemonRoutes(Connection):
    def status(self) -> shapes.Status:
        """Returns the state of the model and the embedder, and any invalid settings."""
        return self.call("GET", "/status")

    def companions(self) -> list[shapes.ListedCompanion]:
        return list(self.items("/companions"))

    def welcome(self) -> shapes.Welcome:
        """Returns the ready-made personas and, if no model has been chosen, the model servers that are installed."""
        return self.call("GET", "/welcome")

    def create(self, name: str, soul: str | None = None, *, persona: str | None = None) -> shapes.Created:
        """Creates a companion from `soul` (a soul.md or plain Markdown) or from the id of a ready-made `persona`."""
        return self.call("POST", "/companions", without_none(name=name, soul=soul, persona=persona))

    def create_from_card(self, name: str | None, card: bytes, user: str | None = None) -> shapes.Created:
        """Creates a companion from a character card. `name` defaults to the card's; `user` replaces `{{user}}`."""
        return self.call("POST", "/souls/card", upload=card, name=name, user=user)

    def restore(self, upload: Iterable[bytes], passphrase: str, *, replace: bool = False) -> shapes.Restored:
        """Restores a portable backup from its bytes, in chunks of any size."""
        headers = {"Clanka-Passphrase": quote(passphrase, safe="")}
        return self.call("POST", "/restore", upload=upload, headers=headers, replace=replace)

    def lint(self, text: str, companion: str | None = None) -> shapes.Lint:
        """Checks the text of a soul."""
        return self.call("POST", "/souls/lint", without_none(text=text, companion=companion))

    def guide(self) -> shapes.Guide:
        """Returns a guide to writing a persona."""
        return self.call("GET", "/souls/guide")

    def draft(self, name: str, brief: str) -> shapes.Drafted:
        """Has the model write a soul, and creates its companion."""
        return self.call("POST", "/souls/draft", {"name": name, "brief": brief})

    def sketch(self, name: str, brief: str) -> shapes.Sketch:
        """Has the model write a persona, as `draft` does, but only returns it and creates nothing."""
        return self.call("POST", "/souls/sketch", {"name": name, "brief": brief})

    def use_model(
        self, server: str, model: str | None = None, api_key: str | None = None, *, force: bool = False
    ) -> shapes.ChosenModel:
        """Chooses the model. `server` is ollama, lmstudio, llamacpp, builtin, or an OpenAI-compatible base URL."""
        body = without_none(server=server, model=model, api_key=api_key, force=force or None)
        return self.call("PUT", "/model", body)

    def use_embedder(self, languages: str) -> shapes.EmbedderState:
        """Chooses the "multilingual" or the "english" embedder. It returns once that has downloaded."""
        return self.call("PUT", "/embedder", {"languages": languages})

    def load_model(self) -> shapes.ModelState:
        """Starts downloading and loading the built-in model, if it is in use."""
        return self.call("POST", "/model/load")

    def check_model(self) -> list[shapes.ModelCheck]:
        """Tests chat, structured output and the context window."""
        return list(self.call("POST", "/model/check")["items"])

    def issue_token(
        self, scopes: Sequence[str], companion: str | None = None, name: str | None = None
    ) -> shapes.IssuedToken:
        """Creates an API token. Its secret is returned only this once."""
        return self.call("POST", "/tokens", without_none(scopes=list(scopes), companion=companion, name=name))

    def tokens(self) -> list[shapes.Grant]:
        """Lists every token except the owner's."""
        return list(self.items("/tokens"))

    def revoke_token(self, token_id: str) -> None:
        self.call("DELETE", f"/tokens/{quote(token_id, safe='')}")

    def sign_in_link(self) -> shapes.Link:
        """Returns a link that signs a browser in to the web page. It works once."""
        return self.call("POST", "/session/link")

    def shut_down(self) -> None:
        self.call("POST", "/shutdown")
