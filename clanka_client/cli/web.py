"""The `clanka web` command, which opens the web page."""

import re
from urllib.parse import urlsplit

import click

from clanka_client.cli.connect import choose_companion, connect
from clanka_client.cli.options import soul_argument
from clanka_client.cli.output import json_option, print_notice, show
from clanka_client.detached_process import popen_options


@click.command()
@soul_argument
@click.option("--no-open", is_flag=True, help="Only print the link.")
@click.option("--url", metavar="URL", help="Print a link to the daemon's address as another device sees it.")
@json_option
def web(soul: str | None, no_open: bool, url: str | None, as_json: bool) -> None:
    """Open the web page in your browser, by a link that works once."""
    import sys
    from subprocess import DEVNULL, Popen

    if url and not re.fullmatch(r"https?://[\w.:\[\]-]+/?", url):
        raise click.UsageError("--url must be like https://home.example:7438.")
    client = connect()
    start = f"&companion={choose_companion(client.companions(), soul)['id']}" if soul else ""
    link = client.sign_in_link()
    link["url"] = f"{(url or client.url).rstrip('/')}/#{urlsplit(link['url']).fragment}{start}"
    show(as_json, link, [link["url"]])
    print_notice("The link works once, within ten minutes. That browser then stays signed in for 90 days.")
    if not (no_open or url or as_json):
        # Detached, since a text browser would take over this terminal and a new window would block it.
        command = [sys.executable, "-P", "-m", "webbrowser", "-t", link["url"]]
        Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, **popen_options())
