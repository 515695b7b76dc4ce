"""Sends each request of a JSON list on stdin through OpenAI's client, and prints what it made of the answers."""

import json
import sys

import openai


def send(client, request):
    try:
        if not request.pop("stream", False):
            answer = client.chat.completions.create(**request)
        else:
            with client.chat.completions.stream(**request) as chunks:
                answer = chunks.get_final_completion()
    except openai.APIError as error:
        return {"error": type(error).__name__, "message": error.body["message"]}
    message = answer.choices[0].message
    calls = [[call.function.name, call.function.arguments] for call in message.tool_calls or []]
    return {"text": message.content, "calls": calls, "tokens": answer.usage and answer.usage.total_tokens}


print(json.dumps([send(openai.OpenAI(), request) for request in json.load(sys.stdin)]))
