"""Runs a conversation at the command line, with its slash commands."""

import os
import re
import secrets
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from rich.console import Console

from clanka_client import daemon
from clanka_client.cli import archive_bulk, chat_reports, chat_roleplay
from clanka_client.cli.chat_updates import ChatUpdates
from clanka_client.cli.connect import connect, is_remote
from clanka_client.cli.model_download import wait_for_download
from clanka_client.cli.output import chat_line, echo, flat, print_error, print_notice
from clanka_client.cli.screen import Screen
from clanka_client.companion import Companion
from clanka_client.errors import ClankaError, DaemonGone
from clanka_client.line import Line
from clanka_client.shapes import DoneFrame, PastExchange
from clanka_common.home import Home

HELP = """\
/retry [HINT]   ask again for the last reply, for example "/retry shorter"
/continue       have a reply that was stopped or cut off go on
/tries [N]      list every try at the last reply, or choose one
/edit [TEXT]    change your last message
/reword [TEXT]  change its last reply
/undo           take back the last exchange
/attach FILE    send a picture with your next message
/chats [N]      list the chats, or go to one; with words, list those that have them in the title
/new            start another chat
/title TEXT     give this chat a title
/roleplay NAME  start or resume a story, which is kept apart from real life; without a name, list them
/real           go back to real life
/move [N] NAME  move the last exchange, or the last N, to that role-play; without a name, to real life
/reminders      what it will remind you of
/memories       what it has kept, newest first
/why            what the last reply recalled
/threads        what is still open
/mood           how it feels
/status         what each store of its archive holds
/sleep          end this conversation; it writes its diary and remembers next time
/quit           leave (or Ctrl-D); the conversation stays open for a while
zz ...          say this, then sleep
~~ ...          after /sleep: start a dream. In it, << shows an echo, /sleep wakes, /quit keeps nothing
>>3 ...         ask for about three paragraphs
||...||         say something out of earshot; it is never kept
Ctrl-C stops a reply. Alt-Enter starts a new line. //word sends /word as a message."""
DEFAULT_CHAT, SHOWN_CHATS, MAX_UPLOAD_BYTES = "default", 20, 32_000_000
_ERASING = "/forget", "/delete", "/erase"
StartReply = Callable[[Line, Callable[[str], None], Callable[[], bool]], DoneFrame]


class Chat:
    def __init__(
        self, companion: Companion, screen: Screen, conversation: str | None, budget: int | None
    ) -> None:
        self._companion = companion
        self._screen = screen
        self._conversation = conversation
        self._budget = budget
        self._real_chat: str | None = None  # Where /real goes back to.
        self._last_turn: int | None = None
        self._job_error: str | None = None
        self._finished = False
        self._updates = ChatUpdates()
        self._other_chat_notices: list[str] = []  # Notices of messages in other chats.
        self._opening_notices: list[str] = []  # Not repeated on a switch to another chat.
        self._picture: bytes | None = None  # For the next message.
        self._listed_chats: list[str] = []  # The chats' names, as they were last numbered.
        self._on_confirm: Callable[[], None] | None = None  # Runs only if the very next line is /confirm.

    def _open(self) -> None:
        prepared = self._companion.prepare(self._conversation)
        print_notice(*(each for each in prepared["notices"] if each not in self._opening_notices))
        self._opening_notices = prepared["notices"]
        wait_for_download(self._companion.client)
        if self._screen.interactive:
            print_notice("/help lists the commands.")
        if prepared["dreaming"]:
            print_notice("It is still dreaming. /sleep wakes it.")
        self._screen.dreaming = prepared["dreaming"]
        self._screen.roleplay = prepared["roleplay"]
        conversation = prepared["conversation"]
        turns = self._companion.turns(conversation, newest_first=True) if conversation else ()
        recent = list(islice(turns, 4))
        self._last_turn = recent[0]["id"] if recent else None
        for turn in reversed(recent):
            if not (turn["muted"] or turn["old_branch"] or turn["unprompted"] or turn["role"] == "other"):
                self._screen.replay(turn["role"], flat(turn["text"]))
        self._updates.close()  # This makes the next poll look for unread messages again.

    def _is_this_chat(self, name: str | None) -> bool:
        """Returns whether that is this chat's name. The chat may have been opened by a conversation's name."""
        newest = next(self._companion.exchanges(self._conversation), None)
        return name == (newest["message"]["chat"] if newest else self._conversation or DEFAULT_CHAT)

    def _report_jobs(self) -> None:
        error = self._companion.state()["job_error"]
        if error and error != self._job_error:
            print_notice(f"Remembering is held up and will be tried again. {error}")
        self._job_error = error

    def _stream_reply(self, start_reply: StartReply) -> None:
        with self._companion.line() as line, self._screen.replying() as (show, stop):
            done = start_reply(line, show, stop)
        if done["stopped"]:
            print_notice("(stopped)")
        print_notice(*(each for each in done["notices"] if not self._updates.was_reported(each)))
        if done["cut_off"]:
            print_notice("/continue has it go on.")
        self._last_turn, self._finished = done["message_turn"], done["frozen"]
        if done["message_turn"] and not done["dreamt"]:
            self._updates.reflecting.add(done["message_turn"])
        self._screen.dreaming = done["dreamt"] and not done["ended"]
        self._report_jobs()
        if done["errand"]:
            self._on_confirm = archive_bulk.preview_command(self._companion, done["errand"])
            print_notice("Or type /confirm now. Anything else drops it.")

    def _say(self, text: str) -> None:
        attached, self._picture = self._picture, None
        picture = self._companion.upload_picture(attached)["picture"] if attached else None
        self._stream_reply(
            lambda line, show, stop: line.say(
                text,
                show,
                stop,
                self._conversation,
                self._budget,
                picture=picture,
                roleplay=self._screen.roleplay,
            )
        )

    def on_typing(self) -> None:
        with suppress(ClankaError):  # Sending the message will report the same error.
            self._companion.prepare(self._conversation)

    def new_notices(self) -> list[str]:
        elsewhere, self._other_chat_notices = self._other_chat_notices, []
        return elsewhere + self._updates.kept_lines(self._companion, self._conversation)

    def new_messages(self) -> list[str]:
        here: list[str] = []
        with suppress(ClankaError):
            self._reconnect(may_start=False)
            for chat in self._updates.unread_chats(self._companion):
                turns = islice(self._companion.unprompted(chat["name"]), chat["unread"])
                unread = [turn["text"] for turn in turns]
                if self._is_this_chat(chat["name"]):
                    here += reversed(unread)
                else:
                    self._other_chat_notices += (
                        f'In "{flat(chat["title"], 60)}", it wrote: {text}' for text in reversed(unread)
                    )
                self._companion.mark_read(chat["name"])
        return here

    def _newest_exchange(self) -> PastExchange:
        exchanges = self._companion.exchanges(self._conversation)
        if not (newest := next((each for each in exchanges if not each["message"]["muted"]), None)):
            raise ClankaError("You have said nothing in this chat yet.")
        return newest

    def _retry(self, hint: str) -> None:
        message = self._newest_exchange()["message"]
        unprompted = next(self._companion.unprompted(self._conversation), None)
        turn = message["id"]
        if unprompted and unprompted["id"] > turn:
            print_notice(f'Asking again for its reply to "{flat(message["text"], 60)}".')
        self._stream_reply(lambda line, show, stop: line.regenerate(turn, show, stop, hint or None))

    def _continue(self) -> None:
        turn = self._newest_exchange()["message"]["id"]
        self._stream_reply(lambda line, show, stop: line.continue_reply(turn, show, stop))

    def _tries(self, number: str) -> None:
        newest = self._newest_exchange()
        tries = {str(place): each for place, each in enumerate(newest["alternatives"], 1)}
        if number in tries:
            self._companion.choose(newest["message"]["id"], tries[number]["id"])
            return self._screen.show_reply(tries[number]["text"])
        if number or not tries:
            raise ClankaError("There is no such try. /tries lists them, and /retry asks for another.")
        chosen = newest["reply"]["id"] if newest["reply"] else None
        for n, each in tries.items():
            echo(f"{'*' if each['id'] == chosen else ' '}{n:>3}  {flat(each['text'])}")
        return None

    def _new_wording(self, given: str, old: str) -> str:
        if not (text := given or self._screen.edit_text(old)):
            raise ClankaError("Nothing was changed. You can also put the new wording after the command.")
        return text

    def _edit(self, given: str) -> None:
        message = self._newest_exchange()["message"]
        text = self._new_wording(given, message["text"])
        self._stream_reply(lambda line, show, stop: line.edit_message(message["id"], text, show, stop))

    def _reword(self, given: str) -> None:
        newest = self._newest_exchange()
        text = self._new_wording(given, newest["reply"]["text"] if newest["reply"] else "")
        self._companion.edit_reply(newest["message"]["id"], text)
        print_notice("Its reply is changed. /tries still has the earlier one.")

    def _undo(self) -> None:
        message, self._last_turn = self._newest_exchange()["message"], None
        entry = self._companion.take_back(message["id"])["write"]
        print_notice(f'Took back "{flat(message["text"], 60)}". `clanka doctor undo {entry}` brings it back.')

    def _attach(self, typed: str) -> None:
        if not typed:
            self._picture = None
            return print_notice(
                "No picture goes with your next message. To send one, give its file after /attach."
            )
        # A file that is dropped on a terminal comes in quotes, or with a backslash before each space.
        path = Path(os.path.expanduser(typed.strip("'\"").replace("\\ ", " ")))  # noqa: PTH111 - a Path raises on "~nobody"
        try:
            with path.open("rb") as file:
                picture = file.read(MAX_UPLOAD_BYTES + 1)
        except OSError as error:
            raise ClankaError(f"{path}: {error.strerror}.") from None
        self._companion.upload_picture(picture)  # So that a file that is not a picture is refused now.
        self._picture = picture
        return print_notice(f"{path.name} goes with your next message. /attach alone drops it.")

    def _go_to(self, conversation: str | None) -> None:
        self._conversation, self._updates.reflecting, self._picture = conversation, set(), None
        self._open()

    def _chats(self, wanted: str) -> None:
        if not wanted.isdecimal():
            found = list(islice(self._companion.chats(wanted or None), SHOWN_CHATS))
            self._listed_chats = [each["name"] for each in found]
            if not found:
                return echo("No chat was found.")
            echo("\n".join(f"{n:>3}  {chat_line(each)}" for n, each in enumerate(found, 1)))
            return print_notice("/chats 1 goes to the first of them.")
        names = self._listed_chats or [each["name"] for each in islice(self._companion.chats(), SHOWN_CHATS)]
        if len(wanted) > 9 or not 1 <= int(wanted) <= len(names):
            raise ClankaError("There is no such chat. /chats lists them.")
        return self._go_to(names[int(wanted) - 1])

    def _new(self) -> None:
        self._conversation = f"chat-{secrets.token_hex(3)}"
        self._picture = self._last_turn = None
        self._screen.dreaming, self._screen.roleplay = False, None
        print_notice("This is a new chat. It still remembers the others, and /chats goes back to them.")

    def _roleplay(self, typed: str, chat: str | None = None) -> None:
        if not (name := chat_roleplay.name_in(typed)):
            return chat_reports.roleplays(self._companion)
        known = chat_roleplay.find(self._companion, name)
        if not self._screen.roleplay and not chat:
            self._real_chat = self._conversation
        self._go_to(chat or (known and known["chat"]) or f"roleplay-{secrets.token_hex(3)}")
        self._screen.roleplay = known["name"] if known else name
        return chat_roleplay.announce(self._screen.roleplay, known)

    def _real(self) -> None:
        if self._screen.roleplay:
            self._go_to(self._real_chat)
        self._screen.roleplay = None
        print_notice("You are in real life.")

    def _title(self, title: str) -> None:
        renamed = self._companion.rename_chat(title, self._conversation)
        print_notice(f'This chat is now "{flat(renamed["title"])}".')

    def _memories(self) -> None:
        chat_reports.memories(self._companion, self._screen.roleplay)
        self._report_jobs()

    def _sleep(self) -> None:
        doing = "Waking" if self._screen.dreaming else "Falling asleep"
        try:
            with Console(stderr=True).status(f"{doing} (Ctrl-C leaves it to the background)"):
                slept = self._companion.sleep(self._conversation)
        except KeyboardInterrupt:
            return print_notice("It goes on in the background.")
        if slept["episode"]:
            echo(f"{'Scene' if slept['episode']['roleplay'] else 'Diary'}: {slept['episode']['text']}")
        self._screen.dreaming = False
        print_notice(slept["summary"] or slept["detail"])
        if not slept["pending"]:
            self._report_jobs()
        return None

    def _quit(self) -> None:
        self._finished = True
        if self._screen.dreaming and self._companion.quit_dream(self._conversation)["dream"]:
            print_notice("The dream is left, and nothing of it is kept.")

    def _handle(self, text: str) -> None:
        if re.search("[\ud800-\udfff]", text):
            raise ClankaError("A line was not UTF-8 text, and was not sent.")
        on_confirm, self._on_confirm = self._on_confirm, None
        commands = {
            "/confirm": on_confirm or (lambda: print_notice("Nothing is waiting to be confirmed.")),
            "/status": lambda: chat_reports.status(self._companion),
            "/help": lambda: echo(HELP),
            "/memories": self._memories,
            "/why": lambda: chat_reports.why(self._companion, self._last_turn),
            "/threads": lambda: chat_reports.threads(self._companion),
            "/mood": lambda: chat_reports.mood(self._companion),
            "/reminders": lambda: chat_reports.reminders(self._companion),
            "/continue": self._continue,
            "/undo": self._undo,
            "/new": self._new,
            "/real": self._real,
            "/sleep": self._sleep,
            "/quit": self._quit,
            "/exit": self._quit,
        }
        commands_with_argument: dict[str, Callable[[str], None]] = {
            "/retry": self._retry,
            "/tries": self._tries,
            "/edit": self._edit,
            "/reword": self._reword,
            "/attach": self._attach,
            "/chats": self._chats,
            "/title": self._title,
            "/roleplay": self._roleplay,
            "/move": lambda typed: chat_roleplay.move(self._companion, self._conversation, typed),
        }
        typed, *rest = text.split(maxsplit=1)
        if (first := typed.lower()) in commands_with_argument:
            return commands_with_argument[first]("".join(rest))
        if first in commands and rest:
            raise ClankaError(f"{first} takes nothing after it. To send that as a message, start with //.")
        if first in commands:
            return commands[first]()
        if re.fullmatch(r"/[a-z?]+", first):
            advice = (
                "`clanka forget SOUL PHRASE` erases for good." if first in _ERASING else "/help lists them."
            )
            raise ClankaError(
                f"There is no command {first}, and nothing was sent. {advice} /{first} sends it as a message."
            )
        return self._say(text[1:] if re.fullmatch(r"//[a-z?]+", first) else text)

    def _reconnect(self, *, may_start: bool) -> None:
        """Reconnects if the daemon has restarted on another port. With `may_start`, it starts a stopped one."""
        if is_remote():
            return
        running = daemon.find(Home.find())
        must_reconnect = running.url != self._companion.client.url if running else may_start
        if must_reconnect:
            self._companion = connect().companion(self._companion.id)

    def run(self, roleplay: str | None = None) -> int:
        """Runs the chat and returns the exit status, which for a pipe is 1 if any line failed."""
        with closing(self._updates):
            if roleplay:
                self._roleplay(roleplay, self._conversation)
            else:
                self._open()
            return self._run()

    def _run(self) -> int:
        failed = False
        for text in filter(None, map(str.strip, self._screen.messages(self))):
            try:
                self._reconnect(may_start=True)
                self._handle(text)
            except ClankaError as error:
                pipe_lost_daemon = isinstance(error, DaemonGone) and not self._screen.interactive
                if error.code in ("frozen", "archived") or pipe_lost_daemon:
                    raise
                print_error(error)
                failed = True
            if self._finished:
                break
        if self._screen.user_left and not self._finished:
            self._quit()
        return 1 if failed and not self._screen.interactive else 0
