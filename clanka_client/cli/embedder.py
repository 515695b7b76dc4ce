"""The command that shows the embedder, or switches between the English one and the multilingual one."""

import click

from clanka_client.cli.connect import connect
from clanka_client.cli.output import json_option, print_notice, show


@click.command()
@click.argument(
    "languages", required=False, type=click.Choice(["multilingual", "english"], case_sensitive=False)
)
@json_option
def embedder(languages: str | None, as_json: bool) -> None:
    """Show the model that lets recall find things by meaning, or choose one for your language.

    `multilingual` reads about 50 languages, and is a download of 480 MB. `english` is the default, of 24 MB.
    """
    client = connect()
    if languages == "multilingual":
        print_notice("Getting the model from Hugging Face, unless it is here already...")
    state = client.use_embedder(languages) if languages else client.status()["embedder"]
    show(as_json, state, [f"{state['model']}: {state['detail']}"])
    if languages:
        print_notice("What was said before is read again in the background.")
