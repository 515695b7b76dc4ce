"""Has a model that is too weak to write notes pick sentences, which are kept word for word."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import BaseModel

from clankad.memory.mood import FEELINGS
from clankad.memory.writer import Draft
from clankad.mind import levels_and_moods
from clankad.mind.claims import MOST_FACTS, as_choice
from clankad.mind.excerpt import Excerpt, Sentence
from clankad.mind.extractor import Extracted
from clankad.mind.forget_patterns import asks_to_forget
from clankad.mind.model_questions import instruction
from clankad.model.structured import list_of, make_model, one_of
from clankad.text.words import is_question, is_small_talk, spaced_words


class PickedQuotes(BaseModel):
    quotes: list[str]
    mood: str = "neutral"


def candidates(excerpt: Excerpt) -> list[Sentence]:
    """Return the sentences to offer, without filler or questions, since such a model picks nearly all of them."""
    return [
        each
        for each in excerpt.sentences
        if not (is_small_talk(each.text) or is_question(each.text) or asks_to_forget(each.text))
    ]


def question_on(offered: list[Sentence], prompt: str = "quotes") -> tuple[str, type[BaseModel]]:
    choices = [as_choice(each.text) for each in offered]
    picks = list_of(one_of(choices), min(MOST_FACTS, len(choices)))
    text = instruction(prompt, sentences="\n".join(choices), feelings=levels_and_moods.FEELING_LIST)
    return text, make_model("quotes", {"quotes": picks, "mood": one_of(FEELINGS)})


def sentences_quoted(quote: str, among: list[Sentence]) -> list[Sentence]:
    """Return the sentence that has the quote word for word, or else those that a longer quote spans."""
    wanted = spaced_words(quote)
    within = [each for each in among if wanted in spaced_words(each.text)]
    within.sort(key=lambda each: len(each.text))
    spanned = [each for each in among if spaced_words(each.text) in wanted in spaced_words(each.turn.text)]
    return (within[:1] or spanned) if wanted.strip() else []


def check_answer(answer: PickedQuotes, excerpt: Excerpt, as_draft: Callable[[Sentence], Draft]) -> Extracted:
    extracted, offered = Extracted(mood=answer.mood), candidates(excerpt)
    for quote in dict.fromkeys(answer.quotes[: 2 * MOST_FACTS]):
        if not (sentences := sentences_quoted(quote, offered)):
            reason = "The quote is not something that the user said in this exchange."
            extracted.refused.append(({"kind": "quote"}, reason))
        felt = levels_and_moods.valence_of(answer.mood)
        extracted.drafts.extend(replace(as_draft(each), feeling=felt) for each in sentences)
    return extracted
