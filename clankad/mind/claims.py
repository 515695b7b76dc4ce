"""Defines the extractor's answer, and builds the schemas that the model is held to."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, WrapValidator

from clankad.memory.entities import EntityType
from clankad.memory.memories import Level, Memory
from clankad.memory.mood import FEELINGS
from clankad.mind.excerpt import Excerpt
from clankad.model.structured import list_of, make_model, one_of
from clankad.text.tokens import clip
from clankad.text.words import one_line

UserKind = Literal["fact", "event", "preference", "plan", "anniversary", "promise", "passing", "question"]
OwnKind = Literal["self", "promise", "nickname", "running joke", "passing"]
NotSincere = Literal["sarcastic", "role-play", "dream", "hypothetical", "quoting", "filler"]
Verdict = Literal["still true", "no longer true", "said again", "was a mistake"]
FICTION = ("role-play", "dream", "hypothetical")
ENDING_VERDICTS = ("no longer true", "was a mistake")
Request = Literal["none", "forget", "search", "remind"]
MOST_FACTS, MOST_OWN, LONGEST_NOTE, KEY_TOKENS = 6, 2, 300, 40
MOST_ENTITIES = 3
Name = Annotated[str, Field(max_length=40)]
Note = Annotated[str, Field(max_length=LONGEST_NOTE)]


def or_empty(value: object, validate: Callable[[object], list[Any]]) -> list[Any]:
    try:
        return validate(value)
    except ValidationError:
        return []


class ClaimedEntity(BaseModel):
    name: str = ""
    nickname: str = ""
    relation: str = ""
    type: str = "person"


class Claim(BaseModel):
    """One proposed memory, as parsed. A server may ignore the schema, so the checks judge what it holds."""

    note: str
    sentence: int = Field(0, alias="from")
    kind: str = "fact"
    # A note is worth keeping even if this part is garbled.
    about: Annotated[list[ClaimedEntity], WrapValidator(or_empty)] = []

    @property
    def is_worth_keeping(self) -> bool:
        return self.kind.strip().lower() not in ("passing", "question")


class UserClaims(BaseModel):
    tone: str = "sincere"
    language: str = "English"  # A model that has just named the language goes on to write in it.
    # By number, whether each is real. Only asked when the tone is not sincere.
    sentences: dict[str, str] = {}
    facts: list[Claim] = []


class ReplyClaims(BaseModel):
    notes: list[Claim] = []


class Verdicts(BaseModel):
    old: dict[str, str]


class Confirmation(BaseModel):
    stopped_being_true: str


class Answer(BaseModel):
    user: UserClaims
    my_reply: ReplyClaims = ReplyClaims()
    old: dict[str, str] = {}
    request: str = "none"
    weight: str = "normal"
    mood: str = "neutral"


def as_choice(text: str) -> str:
    """Make text fit to be a key or an enum value, in which strict schemas refuse double quotes."""
    return one_line(text.replace('"', "'").replace("\\", " "))


def key_of(memory: Memory) -> str:
    """Return the key that a model judges a memory under: its text, as a small one errs more with a number."""
    return as_choice(clip(memory.text, KEY_TOKENS))


def verdicts_schema(known: Sequence[Memory]) -> type[BaseModel]:
    """Build the schema that asks for a verdict on each of the memories."""
    return make_model("old", {key_of(memory): Verdict for memory in known})


def verdicts_by_id(old: dict[str, str], known: Sequence[Memory]) -> dict[int, str]:
    return {each.id: old[key_of(each)].strip().lower() for each in known if key_of(each) in old}


def _user_schema(title: str, tone: Any, count: int, least: int | None, **more: Any) -> type[BaseModel]:
    entity = make_model("entity", {"name": Name, "nickname": Name, "relation": Name, "type": EntityType})
    about = list_of(entity, MOST_ENTITIES)
    claim = make_model(
        f"{title}_fact", {"note": Note, "from": one_of(range(1, count + 1)), "kind": UserKind, "about": about}
    )
    language, facts = Annotated[str, Field(max_length=20)], list_of(claim, MOST_FACTS, least)
    return make_model(title, {"tone": tone, "language": language, **more, "facts": facts})


def answer_schema(excerpt: Excerpt) -> type[BaseModel]:
    """Build the schema of `Answer`, narrowed to the sentences and memories of this excerpt."""
    count = len(excerpt.sentences) or 1
    # Left free to write nothing, a small model often does. So sincere words get a note, which it may call passing.
    sincere = _user_schema("sincere", Literal["sincere"], count, 1)
    marks = {str(number): Literal["not real", "real"] for number in range(1, count + 1)}
    other = _user_schema("other", NotSincere, count, None, sentences=make_model("sentences", marks))
    fields: dict[str, Any] = {"user": sincere if excerpt.is_known_real else sincere | other}
    if excerpt.reply_sentences:
        notes = list_of(make_model("own", {"note": Note, "kind": OwnKind}), MOST_OWN, 1)
        with_notes = make_model("told", {"about_myself": Literal["yes"], "notes": notes})
        fields["my_reply"] = make_model("nothing", {"about_myself": Literal["no"]}) | with_notes
    if excerpt.known:
        fields["old"] = verdicts_schema(excerpt.known)
    return make_model("claims", fields | {"request": Request, "weight": Level, "mood": one_of(FEELINGS)})
