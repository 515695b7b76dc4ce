"""How the memories would stand if some turns had never been learnt from."""

from sqlalchemy import ColumnElement, Connection, select

from clankad.memory import snapshots, transcript
from clankad.memory.snapshots import Snapshot
from clankad.text.dates import pin
from clankad.text.words import one_line
from clankad.vault.schema import among, evidence, memories, turns


def _on_what_is_left(db: Connection, was: Snapshot, gone: set[int]) -> Snapshot:
    kept = [each for each in was["evidence"] if each["turn"] not in gone]
    lost = len(was["evidence"]) - len(kept)
    will = was | {"evidence": kept, "mentions": max(1, was["mentions"] - lost)}
    closed = was["status"] in ("resolved", "retired") and len(was["evidence"]) > 1
    if closed and was["status"] == "resolved" and was["evidence"][-1]["turn"] in gone:
        will, closed = will | {"status": "current", "valid_until": None}, False
    if was["kind"] != "episode" and was["evidence"][0]["turn"] not in gone:
        return will
    said = transcript.turns_by_id(db, [each["turn"] for each in (kept[:-1] if closed else kept)])
    again = next((each for each in kept if each["turn"] in said and said[each["turn"]].role == "user"), None)
    if was["kind"] == "episode" or not (again and (was["mentions"] > 1 or was["edited"])):
        return snapshots.undone(was)
    # It was said elsewhere too, so it stays, but in those words and from that day.
    turn = said[again["turn"]]
    return will | {
        "text": was["text"]
        if was["edited"]
        else pin(f'The user said: "{one_line(again["quote"])}"', turn.at),
        "first_text": None,
        "evidence": [again, *(each for each in kept if each is not again)],
        "conversation_id": turn.conversation_id,
        **snapshots.said_at(turn.at),
    }


def without(db: Connection, which: ColumnElement[bool]) -> dict[int, Snapshot]:
    """By id, each memory that would change. `which` selects the turns."""
    cited = db.execute(select(evidence.c.memory_id, evidence.c.turn_id).join(turns).where(which)).all()
    gone = {turn for _, turn in cited}
    now = [
        each
        for memory in sorted({memory for memory, _ in cited})
        if snapshots.existing(each := snapshots.of(db, memory))
    ]
    wanted = {was["id"]: _on_what_is_left(db, was, gone) for was in now}
    undone = [was for was in now if not snapshots.existing(wanted[was["id"]])]
    # A night ends a memory without a link, but always at the moment when the other was said.
    moments = {was["valid_from"] for was in undone} - {None}
    outlived = [was for was in undone if was["status"] == "superseded" and was["valid_until"] not in moments]
    linked = {was["supersedes_id"] for was in undone if was not in outlived}
    ended = select(memories.c.id).where(
        memories.c.status == "superseded", ~among(memories.c.id, (each["id"] for each in undone))
    )
    for memory_id in db.scalars(ended).all() if undone else []:
        was = wanted.get(memory_id) or snapshots.of(db, memory_id)
        by_the_night = was["valid_until"] in moments - {each["valid_from"] for each in outlived}
        if memory_id in linked or by_the_night:
            wanted[memory_id] = was | {"status": "current", "valid_until": None}
    return wanted
