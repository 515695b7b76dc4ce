"""Commands that give other programs access: tokens, set-up instructions and the MCP server."""

import json
import re
import shlex
import sys

import click

from clanka_client.cli.connect import choose_companion, connect
from clanka_client.cli.options import group_with_default, soul_argument
from clanka_client.cli.output import flat, json_option, print_notice, show, show_list
from clanka_client.shapes import Grant

SCOPES = ["chat", "read", "write", "doctor", "create", "admin"]


@click.group(cls=group_with_default("show"))
def token() -> None:
    """Print the owner's API token, or manage narrower ones for apps."""


@token.command("show")
@json_option
def show_token(as_json: bool) -> None:
    """Print the owner's token. The word `show` can be left out."""
    secret = connect().headers["Authorization"].removeprefix("Bearer ")
    show(as_json, {"token": secret}, [secret])


@token.command()
@soul_argument
@click.option("--name", metavar="TEXT", help="What it is for, as `token list` will show it.")
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    type=click.Choice(SCOPES, case_sensitive=False),
    help="By default, chat. Repeat it for more.",
)
@click.option("--all-companions", is_flag=True, help="Not just for one.")
@json_option
def create(
    soul: str | None, name: str | None, scopes: tuple[str, ...], all_companions: bool, as_json: bool
) -> None:
    """Make a token for an app. By default it can only talk and recall, with one companion."""
    if soul and all_companions:
        raise click.UsageError("Name a companion or pass --all-companions, not both.")
    client = connect()
    companion = None if all_companions else choose_companion(client.companions(), soul)["id"]
    issued = client.issue_token(scopes or ["chat"], companion, name)
    show(as_json, issued, [issued["token"]])
    print_notice(f"It is shown only this once. `clanka token revoke {issued['id']}` ends it.")


def _token_line(each: Grant) -> str:
    reach, scopes = each["companion"] or "all companions", ",".join(each["scopes"])
    return f"{each['id']}  {reach:<20}  {scopes:<12}  {flat(each['name'] or '')}".rstrip()


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens of apps. Only their hashes are stored."""
    show_list(as_json, connect().tokens(), _token_line, "There is none but the owner's.")


@token.command()
@click.argument("token_id", metavar="ID")
@json_option
def revoke(token_id: str, as_json: bool) -> None:
    """Revoke a token at once."""
    connect().revoke_token(token_id)
    show(as_json, {"revoked": token_id}, [], "Revoked.")


@click.group("connect")
def connect_app() -> None:
    """Make a chat token for an app, and print what to paste where."""


def _add_app_command(name: str, title: str) -> None:
    @connect_app.command(name, help=f"Connect {title}.")
    @soul_argument
    @click.option(
        "--url",
        metavar="URL",
        help="The daemon's address as the app sees it, from Docker or another machine.",
    )
    @json_option
    def command(soul: str | None, url: str | None, as_json: bool) -> None:
        from importlib.resources import files
        from string import Template

        if url and not re.fullmatch(r"https?://[\w.:\[\]/-]+", url):
            raise click.UsageError("--url must be like http://host.docker.internal:7438.")
        client = connect()
        companion = choose_companion(client.companions(), soul)
        base_url = (url or client.url).rstrip("/").removesuffix("/v1") + "/v1"
        issued = client.issue_token(["chat"], companion["id"], name)
        values = {"base_url": base_url, "api_key": issued["token"], "model": companion["name"]}
        template = files("clanka_client").joinpath("apps", f"{name}.txt").read_text(encoding="utf-8")
        text = Template(template).substitute(values, quoted_model=json.dumps(companion["name"])).strip()
        show(as_json, values | {"instructions": text}, [text])
        if not url:
            print_notice(
                "An app in Docker or on another machine needs [network] and --url: see docs/remote.md."
            )
        print_notice(f"`clanka token revoke {issued['id']}` ends this token.")


_add_app_command("sillytavern", "SillyTavern")
_add_app_command("open-webui", "Open WebUI")
_add_app_command("librechat", "LibreChat")


@connect_app.command("mcp")
@soul_argument
@json_option
def connect_mcp(soul: str | None, as_json: bool) -> None:
    """Connect Claude Code, Claude Desktop or another MCP host."""
    from clanka_common.home import PATH_VARIABLES, read_env

    client = connect()
    companion = choose_companion(client.companions(), soul)["id"]
    issued = client.issue_token(["chat"], companion, "mcp")
    env = read_env(*PATH_VARIABLES, "CLANKA_URL", "CLANKA_CA") | {"CLANKA_TOKEN": issued["token"]}
    command, arguments = sys.executable, ["-P", "-m", "clanka_client", "mcp", companion]
    servers = {"mcpServers": {companion: {"command": command, "args": arguments, "env": env}}}
    options = [word for name, value in env.items() for word in ("--env", f"{name}={value}")]
    add_server = ["claude", "mcp", "add", "--scope", "user", companion, *options, "--", command, *arguments]
    lines = [
        "For Claude Code, run:\n",
        shlex.join(add_server),
        "\nFor another host, put this in its MCP settings:\n",
        json.dumps(servers, indent=2),
    ]
    show(as_json, servers, lines)
    print_notice(f"`clanka token revoke {issued['id']}` ends this token.")


@click.command()
@soul_argument
@click.option(
    "--conversation", default="mcp", show_default=True, metavar="NAME", help="The chat that it talks in."
)
def mcp(soul: str | None, conversation: str) -> None:
    """Serve a companion to an MCP host, on stdin and stdout."""
    from clanka_client.client import Client
    from clanka_client.mcp_server import build

    build(Client.connect, choose_companion(connect().companions(), soul)["id"], conversation).run()


COMMANDS = [token, connect_app, mcp]
