"""Gets the model's reply, and runs any searches that it asks for on the way."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from clankad.companion.companion import Companion
from clankad.conversation import archive_tool
from clankad.conversation.archive_tool import run_call
from clankad.conversation.exchange import Exchange
from clankad.errors import ModelError, PicturesUnsupported, RequestRefused
from clankad.memory import pictures, stores
from clankad.model.model import Answer
from clankad.model.request import Request, with_picture
from clankad.text.tokens import estimate

CANNOT_SEE = (
    "This model can't see pictures. Choose one that can with `clanka model use`, or go on without it."
)


async def _reply(
    companion: Companion, exchange: Exchange, picture: bytes | None, show: Callable[[str], None]
) -> Answer:
    """Ask until the model replies in words. What its searches find is added to the prompt's `recalled`."""
    model, prompt, turn = companion.shared.model_queue.model, exchange.prompt, exchange.turn
    offered = (
        not (turn.dreamt or prompt.has_story)
        and archive_tool.may_offer(model, prompt.intent)
        and await companion.vault.read(stores.any_only_searched_on_request)
    )
    request = Request(prompt.messages, prompt.max_tokens, model.settings.temperature)
    if picture:
        request = with_picture(request, picture)
    room, rounds = prompt.room, archive_tool.MAX_ROUNDS if offered else 0
    for rounds_left in reversed(range(rounds + 1)):
        tools = [archive_tool.DEFINITION] if rounds_left else []
        answer = await model.answer(replace(request, tools=tools), show)
        if not (answer.tool_calls and rounds_left):
            break
        calls = answer.tool_calls[:3]
        earlier = request.full_messages or map(dict, request.messages)
        messages = [*earlier, {"role": "assistant", "content": "", "tool_calls": calls}]
        for call in calls:
            now = turn.at or companion.shared.clock()
            search = partial(
                run_call, call=call, user_intent=prompt.intent, now=now, turn_id=turn.id, room=room
            )
            results = await companion.search(search, turn.at)
            content = companion.redact(results.text).strip()
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
            prompt.recalled.extend(
                hit for hit in results.hits if hit.item not in [each.item for each in prompt.recalled]
            )
            room -= estimate(results.text)
        request = replace(request, full_messages=messages)
    if not answer.text:
        raise ModelError(
            'The model only called tools, and gave no reply. Try again, or set `tools = "never"` under [model].'
        )
    return answer


async def reply_to(companion: Companion, exchange: Exchange, show: Callable[[str], None]) -> Answer:
    """Get the reply. If the model refuses the picture of an earlier message, ask again without it."""
    picture_of = exchange.prompt.picture_of
    if picture_of and (picture := await companion.vault.read(pictures.of_turn, picture_of)):
        try:
            if companion.shared.model_queue.model.state.builtin:
                raise RequestRefused("The built-in model reads only text.", of_picture=True)
            return await _reply(companion, exchange, picture, show)
        except RequestRefused as refusal:
            if picture_of == exchange.turn.id and not refusal.because_of_picture:
                raise
            if picture_of == exchange.turn.id:
                message = f"{CANNOT_SEE} Your message is stored, unanswered. {refusal}"
                raise PicturesUnsupported(message) from None
    return await _reply(companion, exchange, None, show)
