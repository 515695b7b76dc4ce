"""The Python client's method reference, from its signatures and docstrings."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from clanka_client.archive_routes import ArchiveRoutes
from clanka_client.chat_routes import ChatRoutes
from clanka_client.client import Client
from clanka_client.companion import Companion
from clanka_client.connection import Connection
from clanka_client.daemon_routes import DaemonRoutes
from clanka_client.doctor_routes import DoctorRoutes
from clanka_client.line import Line
from clanka_client.notebook_routes import Notebook

_TITLES: dict[type, str] = {
    DaemonRoutes: "Client: companions, the model and tokens",
    Connection: "Client: any route",
    ChatRoutes: "Companion: chats, reminders and pictures",
    DoctorRoutes: "Companion: repairs, erasing and backups",
    ArchiveRoutes: "Companion: the archive",
}


def public_methods(owner: type) -> dict[str, Callable[..., Any]]:
    """Its own, in the order of the source."""
    members = {name: getattr(owner, name) for name in vars(owner) if not name.startswith("_")}
    return {name: member for name, member in members.items() if inspect.isroutine(member)}


def _row(name: str, method: Callable[..., Any]) -> str:
    signature = inspect.signature(method)
    parameters = [
        each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"
    ]
    arguments = re.sub(r"<function .*<lambda>.*?>", "…", str(inspect.Signature(parameters)))
    gives = inspect.formatannotation(signature.return_annotation)
    gives = re.sub(
        r"Union\[~Answer, Any\]|~Answer \| Any", "dict", gives
    )  # As Python 3.11 and 3.14 spell it.
    gives = re.sub(r"(\w+\.)+|'", "", gives.replace("~Answer", "dict"))
    cells = f"`{name}{arguments}`", f"`{gives}`", (inspect.getdoc(method) or "").partition("\n")[0]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def reference() -> str:
    lines = []
    for owner in (
        Client,
        DaemonRoutes,
        Connection,
        Companion,
        ChatRoutes,
        DoctorRoutes,
        ArchiveRoutes,
        Line,
        Notebook,
    ):
        lines += ["", f"### {_TITLES.get(owner, owner.__name__)}", "", inspect.getdoc(owner) or "", ""]
        lines += ["| Method | Gives | Notes |", "|---|---|---|"]
        lines += [_row(name, method) for name, method in public_methods(owner).items()]
    return "\n".join(lines) + "\n"
