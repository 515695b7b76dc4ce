"""Tests whether a model can be trusted to write notes, or should only pick quotes."""

import tomllib
from dataclasses import replace
from importlib.resources import files

from pydantic import BaseModel

from clankad.companion.companion import SharedResources
from clankad.errors import ModelError, ModelUnavailable
from clankad.memory.transcript import Role, Turn
from clankad.mind import claims, extractor, quote_fallback
from clankad.mind.excerpt import Excerpt, Sentence, sentences_of
from clankad.mind.prompt_prefix import Prefix, answer_tokens
from clankad.model.model import Model
from clankad.model.request import Message

MOST_MISSED = 1
SYSTEM = Message(role="system", content="You are a companion with a long memory.")
_TURN = Turn(0, 0, "", "", None, None, None, None, None, "user", None, "", None, False, None, False, False)


class Case(BaseModel):
    about: str
    talk: list[str]  # The user and the companion in turn, ending with an exchange.
    notes: list[list[str]] = []  # The words that each note must have. With none, nothing may be kept.


def cases() -> list[Case]:
    text = files("clankad.mind").joinpath("prompts/trial.toml").read_text(encoding="utf-8")
    return [Case(**each) for each in tomllib.loads(text)["case"]]


def _excerpt(case: Case) -> Excerpt:
    def turn(index: int, text: str) -> list[Sentence]:
        role: Role = "assistant" if index % 2 else "user"
        return sentences_of(replace(_TURN, id=index + 1, role=role, text=text))

    *earlier, message, reply = (turn(index, text) for index, text in enumerate(case.talk))
    return Excerpt(message[0].turn, message, reply, [each for sentences in earlier for each in sentences])


async def _prefix(model: Model, case: Case, guide: str) -> Prefix:
    system = f"{SYSTEM['content']}\n\n{guide}" if guide and model.has_cache_for_jobs else SYSTEM["content"]
    history = [
        Message(role="assistant" if n % 2 else "user", content=text) for n, text in enumerate(case.talk)
    ]
    messages = [Message(role="system", content=system), *history]
    return Prefix(messages, True, 0, 0, answer_tokens(await model.window()), guide)


async def take_notes(model: Model, case: Case) -> claims.Answer:
    excerpt, prefix = _excerpt(case), await _prefix(model, case, extractor.guide())
    messages = prefix.with_question(prefix.with_guide(extractor.question_on(excerpt)))
    schema = claims.answer_schema(excerpt)
    return await model.ask_structured(claims.Answer, schema, messages, prefix.answer_tokens)


async def pick_quotes(model: Model, case: Case) -> quote_fallback.PickedQuotes:
    question, schema = quote_fallback.question_on(_excerpt(case).sentences)
    prefix = await _prefix(model, case, "")
    messages = prefix.with_question(question)
    return await model.ask_structured(quote_fallback.PickedQuotes, schema, messages, prefix.answer_tokens)


async def _passes(model: Model, case: Case) -> bool:
    try:
        answer = await take_notes(model, case)
    except ModelUnavailable:
        raise
    except ModelError:
        return False
    extracted = extractor.check_answer(answer, _excerpt(case), [], "", lambda *_: None, str)
    kept = [each.text.lower() for each in extracted.user_drafts]
    has_all = all(any(all(word in text for word in note) for text in kept) for note in case.notes)
    return has_all and len(kept) <= 2 * len(case.notes)


async def run(shared: SharedResources) -> dict[str, bool]:
    """Run the trial, save the verdict, and return whether the model passed each case that it was given.

    It goes on from where a message interrupted it, and stops as soon as the model has failed.
    """
    model = shared.model_queue.model
    results = model.trial_results
    for case in cases():
        if case.about not in results and list(results.values()).count(False) <= MOST_MISSED:
            results[case.about] = await _passes(model, case)
    missed = list(results.values()).count(False)
    await shared.trials.save(model, "claims" if missed <= MOST_MISSED else "quotes")
    return results
