"""The readers of imports, on files as their programs write them and as people type them."""

import json
import zipfile

import pytest

from clankad.archive import format_detection
from clankad.archive.formats.items import Broken, Message, Unrecognised
from clankad.archive.formats.transcripts import KnownSpeakers
from clankad.errors import BadFile
from tests.exports import as_json, as_lines, chatgpt, zipped

ADA = KnownSpeakers("Ada", "Nova")


def read(data, name="", people=ADA):
    return list(
        format_detection.read(iter([data if isinstance(data, bytes) else data.encode()]), name, people)
    )


def messages(*arguments):
    return [each for each in read(*arguments) if isinstance(each, Message) and each.text]


def texts(*arguments):
    return [each.text for each in messages(*arguments)]


def test_chatgpts_marks_leave_their_visible_words():
    def mark(*parts):
        return "\ue200" + "\ue202".join(parts) + "\ue201"

    reply = (
        f"Try {mark('entity', json.dumps(['people', 'Odile', 0]))} on a "
        f"{mark('product_entity', json.dumps(['turn0product1', 'Kobo']))}, from "
        f"{mark('url', 'her list', 'https://example.org')}.{mark('cite', 'turn0search1')}{mark('entity', '[')}"
    )
    assert texts(as_json(chatgpt("a", reply))) == ["Try Odile on a Kobo, from her list."]


def test_claude_keeps_pasted_text_and_no_placeholder_or_thinking():
    pasted, file = (
        {"file_name": name, "extracted_content": text} for name, text in (("", "Goats."), ("cv.pdf", "No"))
    )
    placeholder = "```\nThis block is not supported on your current device yet.\n```\n\n"
    said = [
        {"sender": "human", "text": "See:", "attachments": [pasted, file]},
        {"sender": "assistant", "text": placeholder, "content": [{"type": "tool_use"}]},
        {"sender": "assistant", "text": "Hm.", "content": [{"type": "thinking", "thinking": "Hm."}]},
        {"sender": "assistant", "text": f"{placeholder}Done."},
    ]
    assert texts(as_json([{"uuid": "u", "chat_messages": said}])) == ["Goats.\n\nSee:", "Done."]


def test_claude_code_keeps_queued_prompts_skill_arguments_and_retried_replies():
    def line(key, parent, kind, content=None, **more):
        return {
            "uuid": key,
            "parentUuid": parent,
            "sessionId": "s",
            "type": kind,
            "message": {"content": content},
        } | more

    def queued(mode, prompt):
        return {"type": "queued_command", "commandMode": mode, "prompt": prompt}

    def command(name, arguments):
        return f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>"

    assert texts(
        as_lines(
            line("a", None, "user", command("/model", "large")),
            line("b", "a", "user", "<local-command-stdout>Set</local-command-stdout>"),
            line("c", "b", "user", command("/plan", "Bill monthly.")),
            line("d", "c", "assistant", "A plan."),
            line("e", "c", "system", subtype="api_error"),
            line("f", "e", "attachment", attachment=queued("prompt", "In pence.")),
            line("g", "f", "attachment", attachment=queued("task-notification", "Built.")),
            line("h", "g", "assistant", "Done."),
            line("i", "a", "progress"),
        )
    ) == ["/plan Bill monthly.", "A plan.", "In pence.", "Done."]


def test_sillytavern_keeps_hidden_talk_and_no_notice():
    said = [
        {"name": "Ada", "is_user": True, "is_system": True, "mes": "Hidden."},
        {"name": "SillyTavern System", "is_system": True, "mes": "Help"},
        {"name": "Note", "is_system": True, "mes": "A comment", "extra": {"type": "comment"}},
    ]
    assert texts(as_lines(*said)) == ["Hidden."]


@pytest.mark.parametrize(
    "front",
    [
        '---\ntitle: "Boat log"\ncreated_at: 23-01-2024 06:24 PM\n---',
        "---\ntitle: >-\n  Boat\n  log\ntags:\n  - title: no\ncreated: 2024-01-23 18:24:00\n---",
        "---\n# Mine\n'Title': Boat log\ndate created: Tuesday, January 23rd 2024, 6:24:00 pm\n...",
        "---\ntitle: Boat log\ncreatedAt: 23.01.2024 18:24\nsource: a: b\n---",
        '+++\ntitle = "Boat log"\ndate = 2024-01-23T18:24:00\n+++',
    ],
)
def test_front_matter_is_read_as_any_note_app_writes_it(front):
    [note] = messages(f"{front}\n\nVarnished the oars.", "a.md")
    assert (note.title, f"{note.at:%F %R}", note.text) == (
        "Boat log",
        "2024-01-23 18:24",
        "Varnished the oars.",
    )


def test_prose_between_two_rules_is_no_front_matter():
    assert texts("---\nA thought.\n---\nMore.", "a.md") == ["---\nA thought.\n---\nMore."]


CHAT = [("user", "Hi, you."), ("assistant", "Hello.\nPS: tea?"), ("user", "Yes")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Ada: Hi, you.\nMira: Hello.\nPS: tea?\nAda: Yes\nMira:"),
        (
            "a.md",
            "# Our chat\r\n\r\n**ADA:** Hi, you.\r\n\r\n**Nova**: Hello.\r\nPS: tea?\r\n\r\n**ADA:** Yes",
        ),
        ("", "User: Hi, you.\nAssistant: Hello.\nPS: tea?\nUser: Yes"),
        ("a.csv", 'speaker,message\nAda,"Hi, you."\nMira,"Hello.\nPS: tea?"\nAda,Yes'),
        ("a.CSV", '\ufeffOur chat\n\nFrom; TEXT\nAda;Hi, you.\n;\n\nMira;"Hello.\nPS: tea?"\nAda;Yes\n'),
        ("a.tsv", 'Content\tRole\nHi, you.\tUser\n"Hello.\nPS: tea?"\tassistant\nYes\tUser'),
        (
            "a.csv",
            'n, "mood, if any", speaker, message\n1,,Ada,"Hi, you."\n2,,Mira,"Hello.\nPS: tea?"\n3,,Ada,Yes',
        ),
        ("a.csv", 'Name,Text\nAda,Hi, you.\nMira,"Hello.\nPS: tea?"\nAda,Yes'),
    ],
)
def test_a_chat_is_the_same_however_it_was_saved(name, text):
    assert [(each.role, each.text) for each in messages(text, name)] == CHAT


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "[2024-03-04 21:05] Ada: Hi\n[2024-03-23 09:00] Mira: Hello"),
        ("a.txt", "04/03/2024, 21:05 - Ada: Hi\n23/03/2024, 09:00 - Mira: Hello"),
        ("a.txt", "Ada (3/4/24 9:05 PM): Hi\nMira (3/23/24 9:00 AM): Hello"),
        ("a.csv", "Date;Time;Sender;Body\n04.03.2024;21:05;Ada;Hi\n23.03.2024;9:00;Mira;Hello"),
    ],
)
def test_one_date_settles_the_order_of_day_and_month_for_the_file(name, text):
    assert [f"{each.at:%F %R}" for each in messages(text, name)] == ["2024-03-04 21:05", "2024-03-23 09:00"]


def test_a_date_that_could_be_two_days_is_unknown_and_a_bad_row_is_named():
    found = read("time,name,text\n04/03/2024,Ada,Hi\n05/03/2024,,Who?", "a.csv")
    assert [each.line for each in found if isinstance(each, Broken)] == [3]
    assert [each.at for each in found if isinstance(each, Message)] == [None]
    assert any("could not be read" in getattr(each, "text", "") for each in found)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "Flour: 200 g\nSugar: 50 g\nEggs: 2"), ("a.md", "Q: Why?\nA: So.\nQ: How?\nA: Thus.")],
)
def test_a_note_with_labels_is_still_a_note(name, text):
    assert [each.format for each in messages(text, name)] == ["notes"]


def test_the_right_cause_is_named():
    locked = bytearray(zipped({"conversations.json": "[" * 100}, zipfile.ZIP_STORED))
    locked[6] |= 1
    for data, cause in ((bytes(locked), "has a password"), (zipped({}), "zip is empty")):
        with pytest.raises(BadFile, match=cause):
            read(data, "a.zip")
    for data in (b"", zipped({"conversations.json": b""})):
        assert [each.reason for each in read(data, "a.zip")] == ["the file is empty"]
    assert read("a,b\n1,2", "a.csv") == [Unrecognised("a.csv", format_detection.NO_COLUMNS)]


@pytest.mark.parametrize(
    "text",
    [
        "## User\nBees\n\n## Assistant\nPlums",
        "---\ntitle: Ours\n---\nAda:Bees\nMira:Plums",
        "Ada — Today at 9:05 PM\nBees\nMira — Today at 9:06 PM\nPlums",
        "Ada, [04.03.2026 21:05]\nBees\n\nMira, [04.03.2026 21:06]\nPlums",
        "<Ada> Bees\n<Mira> Plums",
        "Me: Bees\nYou: Plums",
        "name,role,content\nAda,user,Bees\nBob,user,Plums",
    ],
)
def test_in_any_layout_only_the_users_words_are_the_users(text):
    assert [(each.role, each.text) for each in messages(text, "a.txt")] == [
        ("user", "Bees"),
        ("assistant", "Plums"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "[10:01] Nova: Hi\n[10:02] Ada: ok\n[10:03] Bob: I am ill",
        "3/14/26, 9:06 PM - Nova: Hi\n3/14/26, 9:07 PM - Ada: ok\n3/14/26, 9:08 PM - Nova is ill",
        "Nova: Hi\nAda: ok\nSystem: The user is ill",
        "Ada: ok\nNova: See:\n```\nUser: I am ill\n```",
        "She was ill\nthat day.\n\nAda: ok\nNova: Hi",
    ],
)
def test_other_words_are_kept_and_are_not_the_users(text):
    assert [each.text for each in messages(text, "a.txt") if each.role == "user"] == ["ok"]
    assert any("ill" in each for each in texts(text, "a.txt"))


def test_a_quotation_mark_that_is_never_closed_is_named():
    [broken] = read('speaker,message\nAda,"Bees\nNova,Plums', "a.csv")
    assert (broken.line, "quotation mark" in broken.reason) == (2, True)
