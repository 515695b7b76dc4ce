"""The model's reply, after any searches that it makes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from clankad.companion.companion import Companion
from clankad.conversation import tools
from clankad.conversation.exchange import Exchange
from clankad.errors import ModelError
from clankad.model.model import Answer
from clankad.model.request import Request
from clankad.text.tokens import estimate


async def reply_to(companion: Companion, exchange: Exchange, show: Callable[[str], None]) -> Answer:
    """What the model finds joins the prompt's `recalled`."""
    model, prompt, turn = companion.shared.slot.model, exchange.prompt, exchange.turn
    offered = (
        not turn.dreamt
        and tools.may_offer(model, prompt.wish)
        and await companion.vault.read(tools.has_something_to_reach_for)
    )
    request, room, now = (
        Request(prompt.messages, prompt.max_tokens, model.settings.temperature),
        prompt.room,
        turn.at,
    )
    for rounds_left in reversed(range(tools.ROUNDS * offered + 1)):
        answer = await model.answer(replace(request, tools=[tools.SEARCH] * bool(rounds_left)), show)
        if not (answer.tool_calls and rounds_left):
            break
        calls = answer.tool_calls[:3]
        said = [
            *(request.in_full or map(dict, request.messages)),
            {"role": "assistant", "content": "", "tool_calls": calls},
        ]
        for call in calls:
            look = partial(
                tools.answer,
                call=call,
                asked=prompt.wish,
                now=now or companion.shared.clock(),
                turn=turn.id,
                room=room,
            )
            reached = await companion.search(look, now)
            said.append(
                {"role": "tool", "tool_call_id": call["id"], "content": companion.safe(reached.text).strip()}
            )
            prompt.recalled.extend(
                hit for hit in reached.hits if hit.item not in [each.item for each in prompt.recalled]
            )
            room -= estimate(reached.text)
        request = replace(request, in_full=said)
    if not answer.text:
        raise ModelError(
            'The model only called tools, and gave no reply. Try again, or set `tools = "never"` under [model].'
        )
    return answer
