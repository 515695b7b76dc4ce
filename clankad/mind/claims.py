"""What the extractor answers. The schemas that a model is held to are made from these classes."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from clankad.memory.memories import Level, Memory
from clankad.memory.mood import FEELINGS
from clankad.mind.excerpt import Excerpt
from clankad.model.structured import list_of, model_of, one_of
from clankad.text.tokens import clip
from clankad.text.words import one_line

UserKind = Literal["fact", "event", "preference", "plan", "promise", "passing", "question"]
OwnKind = Literal["self", "promise", "nickname", "running joke", "passing"]
NotSincere = Literal["sarcastic", "role-play", "dream", "hypothetical", "quoting", "filler"]
Verdict = Literal["still true", "no longer true", "said again", "was a mistake"]
FICTION = ("role-play", "dream", "hypothetical")
CHANGES = ("no longer true", "was a mistake")
Request = Literal["none", "forget", "search", "remind"]
MOST_FACTS, MOST_OWN, LONGEST_NOTE, KEY_TOKENS = 6, 2, 300, 40
Note = Annotated[str, Field(max_length=LONGEST_NOTE)]


class Claim(BaseModel):
    """As it is read back. A server may ignore the schema, so the checks judge what it holds."""

    note: str
    sentence: int = Field(0, alias="from")
    kind: str = "fact"

    @property
    def is_worth_keeping(self) -> bool:
        return self.kind.strip().lower() not in ("passing", "question")


class OfUser(BaseModel):
    tone: str = "sincere"
    language: str = "English"  # A model that has just named the language goes on to write in it.
    # By number, whether each is real. Only asked when the tone is not sincere.
    sentences: dict[str, str] = {}
    facts: list[Claim] = []


class OfReply(BaseModel):
    notes: list[Claim] = []


class Verdicts(BaseModel):
    old: dict[str, str]


class Confirmation(BaseModel):
    stopped_being_true: str


class Answer(BaseModel):
    user: OfUser
    my_reply: OfReply = OfReply()
    old: dict[str, str] = {}
    request: str = "none"
    weight: str = "normal"
    mood: str = "neutral"


def as_choice(text: str) -> str:
    """Strict schemas refuse double quotes in a key or an enum."""
    return one_line(text.replace('"', "'").replace("\\", " "))


def key_of(memory: Memory) -> str:
    """A model judges a memory under its text, not its number. A small one errs less with the words just before it."""
    return as_choice(clip(memory.text, KEY_TOKENS))


def verdicts_on(known: Sequence[Memory]) -> type[BaseModel]:
    return model_of("old", {key_of(memory): Verdict for memory in known})


def by_memory(old: dict[str, str], known: Sequence[Memory]) -> dict[int, str]:
    return {each.id: old[key_of(each)].strip().lower() for each in known if key_of(each) in old}


def _of_user(title: str, tone: Any, said: int, least: int | None, **more: Any) -> type[BaseModel]:
    claim = model_of(f"{title}_fact", {"note": Note, "from": one_of(range(1, said + 1)), "kind": UserKind})
    return model_of(
        title,
        {
            "tone": tone,
            "language": Annotated[str, Field(max_length=20)],
            **more,
            "facts": list_of(claim, MOST_FACTS, least),
        },
    )


def answer_to(excerpt: Excerpt) -> type[BaseModel]:
    """The shape of `Answer`, narrowed to the sentences and memories of this excerpt."""
    said = len(excerpt.said) or 1
    # Left free to write nothing, a small model often does. So sincere words get a note, which it may call passing.
    user = _of_user("sincere", Literal["sincere"], said, 1) | _of_user(
        "other",
        NotSincere,
        said,
        None,
        sentences=model_of(
            "sentences", {str(number): Literal["not real", "real"] for number in range(1, said + 1)}
        ),
    )
    fields: dict[str, Any] = {"user": user}
    if excerpt.replied:
        notes = list_of(model_of("own", {"note": Note, "kind": OwnKind}), MOST_OWN, 1)
        told = model_of("told", {"about_myself": Literal["yes"], "notes": notes})
        fields["my_reply"] = model_of("nothing", {"about_myself": Literal["no"]}) | told
    if excerpt.known:
        fields["old"] = verdicts_on(excerpt.known)
    return model_of("claims", fields | {"request": Request, "weight": Level, "mood": one_of(FEELINGS)})
