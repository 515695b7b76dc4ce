"""Tells the user that the companion has written: in an open client, on the desktop, and by the webhook."""

import asyncio
import html
import logging
import os
import subprocess
import sys

import httpx

from clankad.companion.companion import Companion
from clankad.memory.transcript import Turn

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 10
GENERIC_MESSAGE = "You have a new message."
# The words go through the environment, so that they are never part of a command.
_APPLESCRIPT = """use framework "Foundation"
use scripting additions
set given to current application's NSProcessInfo's processInfo()'s environment()
set said to (given's objectForKey:"CLANKA_BODY") as text
display notification said with title ((given's objectForKey:"CLANKA_TITLE") as text)"""
_POWERSHELL = (
    "Add-Type -AssemblyName System.Windows.Forms; $icon = New-Object System.Windows.Forms.NotifyIcon; "
    "$icon.Icon = [System.Drawing.SystemIcons]::Information; $icon.Visible = $true; "
    "$icon.ShowBalloonTip(5000, $env:CLANKA_TITLE, $env:CLANKA_BODY, 'None'); Start-Sleep 6; $icon.Dispose()"
)
_COMMANDS = {
    "darwin": ["osascript", "-e", _APPLESCRIPT],
    "win32": ["powershell", "-NoProfile", "-WindowStyle", "Hidden", "-Command", _POWERSHELL],
}


def _notify_by_dbus(title: str, body: str) -> None:
    from jeepney import DBusAddress, new_method_call
    from jeepney.io.blocking import open_dbus_connection

    name = "org.freedesktop.Notifications"
    text = html.escape(body, quote=False)  # A body may hold markup.
    values: tuple[object, ...] = "Clanka", 0, "", title, text, [], {}, -1
    call = new_method_call(
        DBusAddress(f"/{name.replace('.', '/')}", name, name), "Notify", "susssasa{sv}i", values
    )
    with open_dbus_connection() as bus:
        bus.send_and_get_reply(call, timeout=TIMEOUT_SECONDS)


def _notify_desktop(title: str, body: str) -> None:
    """Show a desktop notification if possible. A server has no desktop, but the chat is still marked unread."""
    try:
        if command := _COMMANDS.get(sys.platform):
            env = os.environ | {"CLANKA_TITLE": title, "CLANKA_BODY": body}
            subprocess.run(command, env=env, capture_output=True, timeout=TIMEOUT_SECONDS, check=True)
        elif os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
            _notify_by_dbus(title, body)
    except (OSError, ValueError, RuntimeError, subprocess.SubprocessError) as error:
        log.warning("no desktop notification was shown: %s", type(error).__name__)


async def _call_webhook(companion: Companion, url: str, body: dict[str, object]) -> None:
    """Post to the webhook and record any failure. The URL may hold a secret, so no message repeats it."""
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            httpx.AsyncClient() as http,
            http.stream("POST", url, json=body) as response,
        ):
            fault = None if response.is_success else f"answered {response.status_code}"
    except (httpx.HTTPError, TimeoutError):
        fault = "could not be reached"
    companion.webhook_error = (
        f"The webhook {fault}, so a notification was lost. Check it under [notifications]." if fault else None
    )


async def notify(companion: Companion, turn: Turn) -> None:
    settings, title = companion.shared.config.current.notifications, companion.soul.config.name
    message = turn.text if settings.show_words else GENERIC_MESSAGE
    listeners = companion.shared.listeners[companion.id]
    for listener in listeners:
        listener(turn)
    async with asyncio.TaskGroup() as tasks:
        if settings.desktop and not listeners:
            tasks.create_task(asyncio.to_thread(_notify_desktop, title, message))
        if settings.webhook:
            body = {"title": title, "message": message, "companion": companion.id, "turn": turn.id}
            tasks.create_task(_call_webhook(companion, settings.webhook, body))
