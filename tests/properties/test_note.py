from dataclasses import replace
from datetime import date
from typing import get_args

from hypothesis import example, given
from hypothesis import strategies as st

from clankad.errors import BadFile
from clankad.notebook.note import MOST_TAGS, NoteDraft, NoteType, mark_superseded, parse, render
from clankad.text.words import one_line
from tests.properties.drawing import DATES, is_storable, made_of, tries

TODAY = date(2026, 3, 4)
MARKS = ["a", " ", '"', "'", "\\", ",", ";", ":", "[", "]", "#", "- ", "---", "é", "\0"]
LINES = made_of(*MARKS).map(one_line).filter(bool)
TEXTS = made_of(*MARKS, "\n", "\n---\n", "title: x", "superseded_by: x").map(str.strip)
DRAFTS = st.builds(
    NoteDraft, LINES, st.sampled_from(get_args(NoteType)), st.lists(LINES, max_size=4), TEXTS, st.dates()
)


def read(content):
    return parse(content, "id", "project", "id.md")


@tries(60)
@given(DRAFTS)
@example(NoteDraft("a", "fact", ['"' * 60] * MOST_TAGS, "", TODAY))
@example(NoteDraft("'a'", "fact", ["##a"], "", TODAY))
def test_a_note_reads_back_as_it_was_written_but_for_the_hash_before_a_tag(draft):
    note = read(render("id", draft, TODAY, {}))
    kept = NoteDraft(note.title, note.type, note.tags, note.text, note.created)
    assert replace(kept, tags=[]) == replace(draft, tags=[])
    assert note.tags == [tag for each in draft.tags if (tag := each.lstrip("# "))]
    assert read(render("id", kept, TODAY, {})) == note


FIELDS = st.builds(
    "{}{}\n".format,
    st.sampled_from(
        ["title: ", "tags: ", "type: ", "created: ", "superseded_by: ", " Superseded_by :", "  - ", ""]
    ),
    made_of(*MARKS, '"\\ud83d"') | DATES,
)


@tries(100)
@given(st.lists(FIELDS, max_size=5), TEXTS)
@example(["tags: a\n", "superseded_by:\n", "  - old\n"], "")
@example([f"created: {'9' * 29}m\n"], "")
def test_superseding_a_note_that_was_written_by_hand_changes_nothing_else(fields, text):
    content = f"---\ntitle: A\n{''.join(fields)}---\n{text}"
    try:
        note = read(content)
    except BadFile:
        return
    assert is_storable(vars(note))
    assert read(mark_superseded(content, "new")) == replace(note, superseded_by="new")
