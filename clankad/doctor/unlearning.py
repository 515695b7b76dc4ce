"""How the memories would stand if some turns had never been learnt from."""

from sqlalchemy import ColumnElement, Connection, func, select

from clankad.memory import snapshots, transcript
from clankad.memory.snapshots import Snapshot
from clankad.text.dates import pin
from clankad.text.words import one_line
from clankad.vault.schema import evidence, memories, turns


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


def _enders(db: Connection) -> dict[int, int]:
    """For each superseded memory, the one that ended it."""
    later = memories.alias()
    successor = select(func.max(later.c.id)).where(later.c.supersedes_id == memories.c.id).scalar_subquery()
    ended = select(memories.c.id, func.coalesce(memories.c.ended_by, successor)).where(
        memories.c.status == "superseded"
    )
    return dict(db.execute(ended).all())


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
    undone = {memory for memory, will in wanted.items() if not snapshots.existing(will)}
    enders = _enders(db) if undone else {}
    for memory in enders.keys() - undone:
        # It holds again, unless what ended it had been ended in turn by something that stays.
        chain = [enders[memory]]
        while chain[-1] in undone and chain[-1] in enders and len(chain) <= len(undone):
            chain.append(enders[chain[-1]])
        if undone.issuperset(chain):
            wanted[memory] = (wanted.get(memory) or snapshots.of(db, memory)) | {
                "status": "current",
                "valid_until": None,
            }
    return wanted
