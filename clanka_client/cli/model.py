"""Commands that choose and check the model."""

import os
import sys
from pathlib import Path

import click

from clanka_client.cli.connect import connect, is_remote
from clanka_client.cli.output import as_page, json_option, print_notice, show


@click.group()
def model() -> None:
    """Choose the model, or check that it works."""


@model.command()
@click.argument("server")
@click.option(
    "--model",
    "name",
    metavar="NAME",
    help="Which of its models. For builtin: a hub id, a GGUF file or a folder.",
)
@click.option(
    "--ask-key", is_flag=True, help="Ask for an API key (or read it from stdin) and save it in the keychain."
)
@click.option("--force", is_flag=True, help="Use the model even if the server doesn't list it.")
@json_option
def use(server: str, name: str | None, ask_key: bool, force: bool, as_json: bool) -> None:
    """Use a server's model, and list the others that it has.

    SERVER is ollama, lmstudio, llamacpp, builtin, or the base URL of any OpenAI-compatible API.
    Without --model, its first chat model is taken; builtin picks the best that this machine can run.
    """
    key = None
    if ask_key:
        is_terminal = sys.stdin.isatty()
        key = click.prompt("API key", hide_input=True, err=True) if is_terminal else sys.stdin.readline()
        if not (key := key.strip()):
            raise click.UsageError("No API key was given.")
    if server.lower() == "builtin" and name and not is_remote() and os.path.exists(name):  # noqa: PTH110 - it never raises
        name = str(Path(name).absolute())
    chosen = connect().use_model(server, name, key, force=force)
    show(as_json, chosen, [f"{'*' if each == chosen['model'] else ' '} {each}" for each in chosen["models"]])
    if chosen["key_store"]:
        key_store = "the keychain" if chosen["key_store"] == "keychain" else "a key file"
        print_notice(f"The API key is saved in {key_store}.")
    where = f"at {chosen['base_url']}" if chosen["base_url"] else "as the built-in model"
    using = f"{chosen['model']} {where}" if chosen["model"] else "the built-in model"
    print_notice(*chosen["notices"], f"Using {using}. `clanka model check` tests it.")


@model.command()
@json_option
def check(as_json: bool) -> None:
    """Test chat, structured output, the context window and note-taking. Exits 1 if one fails."""
    from clanka_client.cli.model_download import wait_for_download

    client = connect()
    client.load_model()
    wait_for_download(client)
    checks = client.check_model()
    lines = [
        f"{'ok    ' if each['ok'] else 'FAILED'}  {each['name'].replace('_', ' '):<17}  {each['detail']}"
        for each in checks
    ]
    show(as_json, as_page(checks), lines)
    sys.exit(not all(each["ok"] for each in checks))
