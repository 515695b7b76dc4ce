"""The `clanka import` command, which uploads files of history to a companion's archive."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clanka_client.cli import who_is_who
from clanka_client.cli.connect import open_companion
from clanka_client.cli.learning import roleplay_options, start_learning
from clanka_client.cli.options import preview_options
from clanka_client.cli.output import counted, flat, print_notice, show
from clanka_client.cli.progress import progress_bars, wait_for_vectors
from clanka_client.errors import ClankaError, DaemonGone
from clanka_client.shapes import Broken, ImportReport

if TYPE_CHECKING:
    from clanka_client.companion import Companion

# Of a folder, only what could be text is sent: pictures and programs are most of its bytes.
_WORTH_SENDING = (".json", ".jsonl", ".ndjson", ".md", ".markdown", ".txt", ".text", ".csv", ".tsv", ".zip")
_MAY_BE_TRANSCRIPTS = (".txt", ".text", ".md", ".csv", ".tsv")
_ERRORS_OF_ONE_FILE = ("unknown_format", "too_large", "bad_file", "unreadable")  # The import goes on.


def _is_internal_file(path: Path) -> bool:
    """Returns whether a file in an export is an upload to ChatGPT or Claude Code's own, and so not a note."""
    if path.name.startswith(("file-", "file_")):
        return any(path.parent.glob("conversations*.json"))
    return path.parent.name == "tool-results" or (
        path.parent.name == "memory" and any(path.parent.parent.glob("*.jsonl"))
    )


def _files(paths: tuple[Path, ...]) -> Iterator[tuple[Path, str, bool]]:
    """Yields each file, with the name to send and whether it was found in a folder."""
    for path in paths:
        if not path.is_dir():
            yield path, path.name, False
            continue
        for file in sorted(path.rglob("*")):
            inner = file.relative_to(path)
            is_hidden = any(part.startswith(".") for part in inner.parts)
            # A link could lead to any file of the user's.
            if file.is_file() and not (file.is_symlink() or is_hidden):
                yield file, (path.resolve().name / inner).as_posix(), True


def _add_report(total: ImportReport, report: ImportReport, path: Path) -> None:
    total["batch"] = report["batch"]
    for key in ("imported", "skipped", "redacted", "files_ignored", "replaced"):
        total[key] += report[key]
    for counts in ("skipped_because", "stores"):
        total[counts] = dict(Counter(total[counts]) + Counter(report[counts]))
    total["batches"] = sorted({*total["batches"], *report["batches"]})
    total["notices"] = list(dict.fromkeys(total["notices"] + report["notices"]))
    total["undecided"] = list(dict.fromkeys(total["undecided"] + report["undecided"]))
    for speaker in report["speakers"]:
        for known in total["speakers"]:
            if (known["name"], known["role"]) == (speaker["name"], speaker["role"]):
                known["count"] += speaker["count"]
                break
        else:
            total["speakers"].append(speaker)
    for each in report["broken"]:
        each["file"] = f"{path}/{each['file']}" if each["file"] else str(path)
        total["broken"].append(each)


def _upload(
    companion: "Companion",
    paths: tuple[Path, ...],
    store: str | None,
    me: str | None,
    dry_run: bool,
    own: bool | None = None,
) -> ImportReport:
    total = ImportReport(
        batch=None,
        imported=0,
        skipped=0,
        skipped_because={},
        stores={},
        batches=[],
        broken=[],
        files_ignored=0,
        redacted=0,
        notices=[],
        replaced=0,
        speakers=[],
        undecided=[],
    )
    files = list(_files(paths))
    sent = [
        (path, name, in_folder)
        for path, name, in_folder in files
        if not in_folder or (path.suffix.lower() in _WORTH_SENDING and not _is_internal_file(path))
    ]
    total["files_ignored"] = len(files) - len(sent)
    with progress_bars() as progress:
        size = sum(path.stat().st_size for path, *_ in sent)
        bar = progress.add_task("Reading" if dry_run else "Importing", total=size)
        waiting_bar = progress.add_task("Going through what was sent", total=None, visible=False)

        def chunks(path: Path) -> Iterator[bytes]:
            progress.update(waiting_bar, visible=False)
            progress.update(bar, visible=True)
            with path.open("rb") as file:
                while chunk := file.read(262_144):
                    yield chunk
                    progress.advance(bar, len(chunk))
            # The daemon has yet to read the end of the file, which for a zip may take minutes.
            progress.update(bar, visible=False)
            progress.update(waiting_bar, visible=True)

        for path, name, in_folder in sent:
            try:
                name = name.encode(errors="replace").decode()[-1000:]
                report = companion.import_file(
                    chunks(path), store, total["batch"], name=name, me=me, own=own, dry_run=dry_run
                )
                _add_report(total, report, path)
            except KeyboardInterrupt:
                if not dry_run:
                    print_notice(
                        "What was already sent is still imported. `clanka archive batches` lists it."
                    )
                raise
            except DaemonGone:
                raise DaemonGone("The daemon stopped. Import again: that adds only the rest.") from None
            except (ClankaError, OSError) as error:
                code = getattr(error, "code", "unreadable")
                if code == "unknown_format" and in_folder:
                    total["files_ignored"] += 1
                elif code in _ERRORS_OF_ONE_FILE:
                    detail = getattr(error, "strerror", None) or str(error)
                    reason = " ".join([detail, *getattr(error, "notices", [])])
                    broken = Broken(reason=reason, line=None, conversation=None, file=str(path))
                    total["broken"].append(broken)
                else:
                    raise
    return total


def _broken_line(each: Broken) -> str:
    conversation = f' the conversation "{flat(each["conversation"], 100)}":' if each["conversation"] else ""
    return f"{each['file']}:{str(each['line']) + ':' if each['line'] else ''}{conversation} {each['reason']}"


@click.command("import")
@click.argument("soul")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--store", metavar="NAME", help="The store to put it in. By default, one named after its format."
)
@click.option("--me", metavar="NAME", help="Your name in transcripts.")
@click.option(
    "--own/--not-own",
    default=None,
    help="Whether this is the companion's own past, to be recalled in its own voice. At a terminal it asks.",
)
@click.option("--learn", is_flag=True, help="Then have the companion go through it, and keep what matters.")
@roleplay_options
@click.option("--wait/--no-wait", help="Wait until it can be searched by meaning too.")
@preview_options
def import_files(
    soul: str,
    files: tuple[Path, ...],
    store: str | None,
    me: str | None,
    own: bool | None,
    learn: bool,
    as_roleplays: bool,
    roleplay: str | None,
    wait: bool,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Bring in history from files, zips or folders. Importing again adds only what is new.

    It knows ChatGPT and Claude exports, SillyTavern chats, Claude Code and Fathom transcripts, chats saved as
    `Name: text` or CSV, notes in Markdown or text, and Clanka JSON Lines.
    What is broken is named and skipped, and the exit status is 1.
    """
    companion = open_companion(soul)
    may_ask = sys.stdin.isatty() and not (yes or dry_run or as_json)
    transcripts = tuple(each for each in files if each.suffix.lower() in _MAY_BE_TRANSCRIPTS)
    if may_ask and transcripts and not me:
        me = who_is_who.ask_user_name(_upload(companion, transcripts, store, None, True)["speakers"])
    total = _upload(companion, files, store, me, dry_run, own)
    print_notice(*who_is_who.speaker_lines(total["speakers"], has_name=bool(me)))
    print_notice(*total["notices"], *map(_broken_line, total["broken"]))
    if total["redacted"]:
        verb = "would be" if dry_run else "were"
        print_notice(f"Credentials {verb} redacted from {counted(total['redacted'], 'message')}.")
    if total["files_ignored"]:
        print_notice(f"Ignored {counted(total['files_ignored'], 'file')} in no format that Clanka imports.")
    why = ", ".join(f"{count} {reason}" for reason, count in total["skipped_because"].items())
    imported, skipped = ("Would import", "skip") if dry_run else ("Imported", "skipped")
    summary = f"{imported} {total['imported']}, {skipped} {total['skipped']}"
    show(as_json, total, [f"{summary} ({why})." if why else f"{summary}."])
    if total["stores"]:
        into = ", ".join(f"{count} into {flat(name)}" for name, count in total["stores"].items())
        print_notice(f"{into}." if dry_run else f"Batch {total['batch']}: {into}.")
    if total["replaced"]:
        replaced = counted(total["replaced"], "message")
        print_notice(
            f"It replaces {replaced} of an earlier import. `clanka doctor log` lists that, and can undo it."
        )
    if not dry_run:
        who_is_who.ask_whose_past(companion, total["undecided"], may_ask=may_ask)
    learn = learn or as_roleplays or bool(roleplay)
    if learn and dry_run:
        print_notice("The model calls are counted after the import, which then asks before it learns.")
    if learn and not dry_run and total["batches"]:
        start_learning(companion, total["batches"], yes, False, as_roleplays, roleplay)
    if wait and not dry_run:
        wait_for_vectors(companion)
    nothing_known = total["files_ignored"] and not (total["imported"] or total["skipped"])
    sys.exit(bool(total["broken"] or nothing_known))
