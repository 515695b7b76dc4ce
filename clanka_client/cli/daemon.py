"""Commands that start and stop the daemon, and report its status."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import click

from clanka_client.cli.archive import store_line
from clanka_client.cli.connect import choose_companion, connect, is_remote, warn_of_version
from clanka_client.cli.options import soul_argument
from clanka_client.cli.output import counted, json_option, local_time, print_notice, show
from clanka_client.errors import ClankaError
from clanka_client.shapes import CompanionState, ListedStore, Status


class _Opened(CompanionState):
    stores: list[ListedStore]


class _Unopened(NamedTuple):
    id: str
    name: str
    error: str


def _require_local() -> None:
    if is_remote():
        raise ClankaError(
            "This is about this machine's daemon, but CLANKA_URL names another. Run it there, or unset that."
        )


def _stop() -> bool:
    from clanka_client import daemon
    from clanka_client.client import Client
    from clanka_common.home import Home

    home = Home.find()
    if not daemon.find(home):
        return False
    Client.local(home).shut_down()
    daemon.wait_until_stopped(home)
    return True


def _report(as_json: bool, *, start: bool) -> None:
    from clanka_client import daemon
    from clanka_common.home import Home

    running = (daemon.start if start else daemon.find)(Home.find())
    if running is None:
        show(as_json, {"running": False}, ["Not running."])
        sys.exit(1)
    warn_of_version(running.version)
    lines = [f"Running at {running.url} (pid {running.pid}, version {running.version})."]
    if running.network:
        lines.append(f"Other machines reach it at {running.network}.")
    show(as_json, {"running": True, **vars(running)}, lines)


@click.group("daemon")
def daemon_commands() -> None:
    """Start or stop the daemon. Other commands start it when they need it."""
    _require_local()


@daemon_commands.command()
@json_option
def start(as_json: bool) -> None:
    """Start the daemon in the background."""
    _report(as_json, start=True)


@daemon_commands.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop the daemon. Unfinished jobs resume at the next start."""
    show(as_json, {"running": False}, [], "Stopped." if _stop() else "It was not running.")


@daemon_commands.command()
@json_option
def restart(as_json: bool) -> None:
    """Stop the daemon and start it again, unless invalid settings would keep it from starting."""
    from clanka_client import daemon
    from clanka_common.home import Home

    if daemon.find(Home.find()) and (bad := connect().status().get("bad_settings")):
        raise ClankaError(f"Not restarted. {bad[0]}")
    _stop()
    _report(as_json, start=True)


@daemon_commands.command("status")
@json_option
def daemon_status(as_json: bool) -> None:
    """Say whether the daemon is running. Exits 1 if not."""
    _report(as_json, start=False)


def _status_lines(status: Status, states: list[_Opened | _Unopened]) -> Iterator[str]:
    model = status["model"]
    builtin = model["builtin"]
    builtin_state = builtin["state"] if builtin else None
    where = f"at {model['base_url']}" if model["base_url"] else f"(built in, {builtin_state})"
    yield f"Model     {model['name']} {where}"
    if builtin and builtin.get("why"):
        yield f"          {builtin['why']}"
    yield f"Recall    {status['embedder']['detail']}"
    yield f"Settings  {status['config']}"
    problems = [*status["problems"], model["warning"], builtin["error"] if builtin else None]
    yield from (f"Problem   {problem}" for problem in problems if problem)
    for each in states:
        if isinstance(each, _Unopened):
            yield f"\n{each.name} ({each.id})"
            yield f"  Can't be opened, so its counts are unknown. {each.error}"
        else:
            yield from _companion_lines(each, status)


def _duration(milliseconds: int) -> str:
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


def _reply_time_lines(state: _Opened) -> Iterator[str]:
    if not (times := state.get("reply_times")):  # An older daemon may still be running.
        return
    stages = {
        "Clanka stores your message": times["storing_message"],
        "Clanka recalls": times["recalling"],
        "the model gets to its first word": times["first_word"],
        "the model writes the rest": times["writing"],
        "Clanka stores the reply": times["storing_reply"],
    }
    if timed := {name: taken for name, taken in stages.items() if taken is not None}:
        yield "  where a reply's time goes (the median of recent ones):"
        yield from (f"    {_duration(taken):>7}  {name}" for name, taken in timed.items())


def _companion_lines(state: _Opened, status: Status) -> Iterator[str]:
    yield f"\n{state['name']} ({state['id']})"
    yield "  " + ", ".join(f"{name}: {count}" for name, count in state["counts"].items())
    yield from (f"  {store_line(store)}" for store in state["stores"])
    yield f"  feels {state['feels']}"
    yield from _reply_time_lines(state)
    yield f"  jobs: {state['pending_jobs']} pending, {state['failed_jobs']} of them failed"
    yield f"  last backup: {local_time(state['last_backup']) if state['last_backup'] else 'none yet'}"
    if not state["recovery_taken"]:
        yield "  A lost key is a lost memory. Take a recovery key (`clanka key show`) or a `clanka backup`."
    if state["unembedded"] and status["embedder"]["state"] != "off":
        yield f"  {state['unembedded']} turns and memories are found by keyword only, until they are embedded."
    if state["job_error"]:
        yield f"  Last failure, to be tried again: {state['job_error']}"
    for skipped in state.get("unrecorded", []):
        count, last = counted(skipped["count"], "request"), local_time(skipped["last_at"])
        yield f"  Not recorded: {count} from chat apps, the last at {last}. {skipped['reason']}"
    if state["archived"]:
        yield "  Archived: it can be read, but not changed."
    if state["frozen"]:
        yield "  Frozen. `clanka doctor unfreeze` lifts that."
    if state["persona_changed"]:
        yield "  The persona has changed. `clanka soul continue`, `update` or `fork` settles that."
    yield from (f"  {problem}" for problem in state["problems"] if problem not in status["problems"])


@click.command()
@soul_argument
@json_option
def status(soul: str | None, as_json: bool) -> None:
    """Show the model, recall, and each companion's counts, stores, reply times and jobs."""
    client = connect()
    listed = client.companions()
    states: list[_Opened | _Unopened] = []
    for each in [choose_companion(listed, soul)] if soul else listed:
        try:
            companion = client.companion(each["id"])
            states.append({**companion.state(), "stores": companion.stores()})
        except ClankaError as error:
            states.append(_Unopened(each["id"], each["name"], str(error)))
    report = client.status()
    companions = [each._asdict() if isinstance(each, _Unopened) else each for each in states]
    show(as_json, {**report, "companions": companions}, _status_lines(report, states))
    sys.exit(any(isinstance(state, _Unopened) for state in states))


@click.group()
def service() -> None:
    """Start the daemon at login, with systemd or launchd."""
    _require_local()


@service.command()
@json_option
def install(as_json: bool) -> None:
    """Install and start the login service."""
    from clanka_common import start_at_login
    from clanka_common.home import Home

    unit = start_at_login.unit(Home.find())
    _stop()  # The service's own daemon needs the lock.
    start_at_login.install(unit)
    show(as_json, {"unit": str(unit.path)}, [str(unit.path)])
    print_notice("The daemon now starts at login.")


@service.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Stop and remove the login service. Companions are untouched."""
    from clanka_common import start_at_login
    from clanka_common.home import Home

    unit = start_at_login.unit(Home.find())
    installed = unit.path.exists()
    if installed and (error := start_at_login.uninstall(unit)):
        print_notice(error)
    outcome = f"Removed {unit.path}." if installed else "It was not installed."
    show(as_json, {"removed": installed}, [], outcome)


COMMANDS = [daemon_commands, status, service]
