"""A conversation at the command line, with its slash commands."""

import os
import re
import secrets
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from rich.console import Console

from clanka_client import daemon
from clanka_client.cli import archive_bulk, chat_reports
from clanka_client.cli.chat_updates import News
from clanka_client.cli.connect import connect, is_remote
from clanka_client.cli.model_download import follow_download
from clanka_client.cli.output import chat_line, complain, flat, say, tell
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
DEFAULT_CHAT, SHOWN_CHATS, LARGEST_UPLOAD = "default", 20, 32_000_000
_ERASING = "/forget", "/delete", "/erase"
Asking = Callable[[Line, Callable[[str], None], Callable[[], bool]], DoneFrame]


class Chat:
    def __init__(
        self, companion: Companion, screen: Screen, conversation: str | None, budget: int | None
    ) -> None:
        self._companion = companion
        self._screen = screen
        self._conversation = conversation
        self._budget = budget
        self._last_turn: int | None = None
        self._job_error: str | None = None
        self._over = False
        self._news = News()
        self._elsewhere: list[str] = []  # Notices of messages in other chats.
        self._picture: bytes | None = None  # For the next message.
        self._listed: list[str] = []  # The chats' names, as they were last numbered.
        self._prepared: Callable[[], None] | None = None  # Waits for /confirm, as the very next line.

    def _open(self) -> None:
        prepared = self._companion.prepare(self._conversation)
        tell(*prepared["notices"])
        follow_download(self._companion.client)
        if self._screen.interactive:
            tell("/help lists the commands.")
        if prepared["dreaming"]:
            tell("It is still dreaming. /sleep wakes it.")
        self._screen.dreaming = prepared["dreaming"]
        conversation = prepared["conversation"]
        recent = (
            list(islice(self._companion.turns(conversation, newest_first=True), 4)) if conversation else []
        )
        self._last_turn = recent[0]["id"] if recent else None
        for turn in reversed(recent):
            if not (turn["muted"] or turn["old_branch"] or turn["unprompted"] or turn["role"] == "other"):
                self._screen.replay(turn["role"], flat(turn["text"]))
        self._news.close()  # So that what is unread here is looked for anew.

    def _is_this_chat(self, name: str | None) -> bool:
        """It may have been opened by the name of one of its conversations."""
        newest = next(self._companion.exchanges(self._conversation), None)
        return name == (newest["message"]["chat"] if newest else self._conversation or DEFAULT_CHAT)

    def _report_jobs(self) -> None:
        error = self._companion.state()["job_error"]
        if error and error != self._job_error:
            tell(f"Remembering is held up and will be tried again. {error}")
        self._job_error = error

    def _ask(self, asking: Asking) -> None:
        with self._companion.line() as line, self._screen.replying() as (show, stop):
            done = asking(line, show, stop)
        tell(
            *["(stopped)"] * done["stopped"], *done["notices"], *["/continue has it go on."] * done["cut_off"]
        )
        self._last_turn, self._over = done["message_turn"], done["frozen"]
        if done["message_turn"] and not done["dreamt"]:
            self._news.reflecting.add(done["message_turn"])
        self._screen.dreaming = done["dreamt"] and not done["ended"]
        self._report_jobs()
        if done["errand"]:
            self._prepared = archive_bulk.prepared(self._companion, done["errand"])
            tell("Or type /confirm now. Anything else drops it.")

    def _say(self, text: str) -> None:
        attached, self._picture = self._picture, None
        picture = self._companion.upload_picture(attached)["picture"] if attached else None
        self._ask(
            lambda line, show, stop: line.say(
                text, show, stop, self._conversation, self._budget, picture=picture
            )
        )

    def typing(self) -> None:
        with suppress(ClankaError):  # Sending would meet it again.
            self._companion.prepare(self._conversation)

    def news(self) -> list[str]:
        elsewhere, self._elsewhere = self._elsewhere, []
        return elsewhere + self._news.kept(self._companion, self._conversation)

    def written_first(self) -> list[str]:
        here: list[str] = []
        with suppress(ClankaError):
            self._follow_daemon(may_start=False)
            for chat in self._news.unread(self._companion):
                unread = [
                    turn["text"] for turn in islice(self._companion.unprompted(chat["name"]), chat["unread"])
                ]
                if self._is_this_chat(chat["name"]):
                    here += reversed(unread)
                else:
                    self._elsewhere += (
                        f'In "{flat(chat["title"], 60)}", it wrote: {text}' for text in reversed(unread)
                    )
                self._companion.mark_read(chat["name"])
        return here

    def _newest(self) -> PastExchange:
        exchanges = self._companion.exchanges(self._conversation)
        if not (newest := next((each for each in exchanges if not each["message"]["muted"]), None)):
            raise ClankaError("You have said nothing in this chat yet.")
        return newest

    def _retry(self, hint: str) -> None:
        message, written = (
            self._newest()["message"],
            next(self._companion.unprompted(self._conversation), None),
        )
        turn = message["id"]
        if written and written["id"] > turn:
            tell(f'Asking again for its reply to "{flat(message["text"], 60)}".')
        self._ask(lambda line, show, stop: line.regenerate(turn, show, stop, hint or None))

    def _continue(self) -> None:
        turn = self._newest()["message"]["id"]
        self._ask(lambda line, show, stop: line.continue_reply(turn, show, stop))

    def _tries(self, number: str) -> None:
        newest = self._newest()
        tries = {str(place): each for place, each in enumerate(newest["alternatives"], 1)}
        if number in tries:
            self._companion.choose(newest["message"]["id"], tries[number]["id"])
            return self._screen.show_reply(tries[number]["text"])
        if number or not tries:
            raise ClankaError("There is no such try. /tries lists them, and /retry asks for another.")
        chosen = newest["reply"] and newest["reply"]["id"]
        return say(
            "\n".join(
                f"{'*' if each['id'] == chosen else ' '}{n:>3}  {flat(each['text'])}"
                for n, each in tries.items()
            )
        )

    def _new_wording(self, given: str, old: str) -> str:
        if not (text := given or self._screen.amended(old)):
            raise ClankaError("Nothing was changed. You can also put the new wording after the command.")
        return text

    def _edit(self, given: str) -> None:
        message = self._newest()["message"]
        text = self._new_wording(given, message["text"])
        self._ask(lambda line, show, stop: line.edit_message(message["id"], text, show, stop))

    def _reword(self, given: str) -> None:
        newest = self._newest()
        text = self._new_wording(given, newest["reply"]["text"] if newest["reply"] else "")
        self._companion.edit_reply(newest["message"]["id"], text)
        tell("Its reply is changed. /tries still has the earlier one.")

    def _undo(self) -> None:
        message, self._last_turn = self._newest()["message"], None
        entry = self._companion.take_back(message["id"])["write"]
        tell(f'Took back "{flat(message["text"], 60)}". `clanka doctor undo {entry}` brings it back.')

    def _attach(self, typed: str) -> None:
        if not typed:
            self._picture = None
            return tell("No picture goes with your next message. To send one, give its file after /attach.")
        # A file that is dropped on a terminal comes in quotes, or with a backslash before each space.
        path = Path(os.path.expanduser(typed.strip("'\"").replace("\\ ", " ")))  # noqa: PTH111 - a Path raises on "~nobody"
        try:
            with path.open("rb") as file:
                picture = file.read(LARGEST_UPLOAD + 1)
        except OSError as error:
            raise ClankaError(f"{path}: {error.strerror}.") from None
        self._companion.upload_picture(picture)  # So that a file which is no picture is refused now.
        self._picture = picture
        return tell(f"{path.name} goes with your next message. /attach alone drops it.")

    def _go_to(self, conversation: str) -> None:
        self._conversation, self._news.reflecting, self._picture = conversation, set(), None
        self._open()

    def _chats(self, wanted: str) -> None:
        if not wanted.isdecimal():
            found = list(islice(self._companion.chats(wanted or None), SHOWN_CHATS))
            self._listed = [each["name"] for each in found]
            say(
                "\n".join(f"{n:>3}  {chat_line(each)}" for n, each in enumerate(found, 1))
                or "No chat was found."
            )
            return tell(*["/chats 1 goes to the first of them."] * bool(found))
        names = self._listed or [each["name"] for each in islice(self._companion.chats(), SHOWN_CHATS)]
        if not 1 <= int(wanted[:9]) <= len(names):
            raise ClankaError("There is no such chat. /chats lists them.")
        return self._go_to(names[int(wanted) - 1])

    def _new(self) -> None:
        self._picture = None
        self._conversation, self._last_turn, self._screen.dreaming = (
            f"chat-{secrets.token_hex(3)}",
            None,
            False,
        )
        tell("This is a new chat. It still remembers the others, and /chats goes back to them.")

    def _title(self, title: str) -> None:
        tell(f'This chat is now "{flat(self._companion.rename_chat(title, self._conversation)["title"])}".')

    def _memories(self) -> None:
        chat_reports.memories(self._companion)
        self._report_jobs()

    def _sleep(self) -> None:
        doing = "Waking" if self._screen.dreaming else "Falling asleep"
        try:
            with Console(stderr=True).status(f"{doing} (Ctrl-C leaves it to the background)"):
                slept = self._companion.sleep(self._conversation)
        except KeyboardInterrupt:
            return tell("It goes on in the background.")
        if slept["episode"]:
            say(f"Diary: {slept['episode']['text']}")
        self._screen.dreaming = False
        tell(slept["summary"] or slept["detail"])
        if not slept["pending"]:
            self._report_jobs()
        return None

    def _quit(self) -> None:
        self._over = True
        if self._screen.dreaming and self._companion.quit_dream(self._conversation)["dream"]:
            tell("The dream is left, and nothing of it is kept.")

    def _handle(self, text: str) -> None:
        if re.search("[\ud800-\udfff]", text):
            raise ClankaError("A line was not UTF-8 text, and was not sent.")
        prepared, self._prepared = self._prepared, None
        commands = {
            "/confirm": prepared or (lambda: tell("Nothing is waiting to be confirmed.")),
            "/status": lambda: chat_reports.status(self._companion),
            "/help": lambda: say(HELP),
            "/memories": self._memories,
            "/why": lambda: chat_reports.why(self._companion, self._last_turn),
            "/threads": lambda: chat_reports.threads(self._companion),
            "/mood": lambda: chat_reports.mood(self._companion),
            "/reminders": lambda: chat_reports.reminders(self._companion),
            "/continue": self._continue,
            "/undo": self._undo,
            "/new": self._new,
            "/sleep": self._sleep,
            "/quit": self._quit,
            "/exit": self._quit,
        }
        with_words = {
            "/retry": self._retry,
            "/tries": self._tries,
            "/edit": self._edit,
            "/reword": self._reword,
            "/attach": self._attach,
            "/chats": self._chats,
            "/title": self._title,
        }
        typed, *rest = text.split(maxsplit=1)
        if (first := typed.lower()) in with_words:
            return with_words[first]("".join(rest))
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

    def _follow_daemon(self, *, may_start: bool) -> None:
        """It may have been restarted, on another port, while the user was typing."""
        running = None if is_remote() else daemon.find(Home.find())
        if not is_remote() and (running.url != self._companion.client.url if running else may_start):
            self._companion = connect().companion(self._companion.id)

    def run(self) -> int:
        """The exit status. A pipe's is 1 if any line failed."""
        with closing(self._news):
            return self._run()

    def _run(self) -> int:
        self._open()
        failed = False
        for text in filter(None, map(str.strip, self._screen.messages(self))):
            try:
                self._follow_daemon(may_start=True)
                self._handle(text)
            except ClankaError as error:
                if error.code in ("frozen", "archived") or (
                    isinstance(error, DaemonGone) and not self._screen.interactive
                ):
                    raise
                complain(error)
                failed = True
            if self._over:
                break
        if self._screen.left and not self._over:
            self._quit()
        return int(failed and not self._screen.interactive)
