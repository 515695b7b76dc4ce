"""What the daemon answers, as plain dicts. Times are ISO 8601. Written by `make generate`: don't edit."""

from typing import Any, Literal, TypeAlias, TypedDict


class Alternative(TypedDict):
    id: int
    text: str


class Backup(TypedDict):
    name: str
    at: str
    reason: str
    path: str
    size: int


class Batch(TypedDict):
    id: int
    at: str
    stores: list[str]
    count: int
    undone: bool
    learning: Literal["not begun", "running", "paused", "done"]
    learning_error: str | None
    files: list[str]


class Briefing(TypedDict):
    text: str
    cards: list[str]


class Broken(TypedDict):
    reason: str
    line: int | None
    conversation: str | None
    file: str | None


class BuiltinState(TypedDict):
    state: Literal["unloaded", "starting", "downloading", "quantizing", "loading", "ready", "failed"]
    done: int | None
    total: int | None
    error: str | None
    why: str | None


ExpectItem: TypeAlias = str


RejectItem: TypeAlias = str


class Case(TypedDict):
    query: str
    expect: list[ExpectItem]
    reject: list[RejectItem]
    store: str | None


class CaseOutcome(TypedDict):
    query: str
    passed: bool
    rank: int | None
    reciprocal_rank: float | None
    missing: list[str]
    unwanted: list[str]


class Casebook(TypedDict):
    path: str
    text: str
    cases: list[Case]


class CheckResult(TypedDict):
    name: str
    ok: bool
    warning: bool
    count: int
    faults: list[str]
    advice: str | None


class Checkup(TypedDict):
    ok: bool
    items: list[CheckResult]
    repaired: list[str]


class ChosenModel(TypedDict):
    base_url: str | None
    model: str | None
    models: list[str]
    key_store: Literal["keychain", "file"] | None
    notices: list[str]


class CodeMap(TypedDict):
    text: str


class Continued(TypedDict):
    changed: bool


class Counts(TypedDict):
    conversations: int
    turns: int
    imported: int
    memories: int
    episodes: int


class Created(TypedDict):
    id: str
    name: str
    soul: str
    key_store: Literal["keychain", "file"]
    notices: list[str]


class DaysMood(TypedDict):
    day: str
    valence: float
    energy: float
    warmth: float


class Deletion(TypedDict):
    entries: int
    conversations: int
    stores: list[str]
    memories: int
    files: list[str]
    titles: list[str]
    kept: int
    notices: list[str]
    confirm: str
    done: bool


class DeltaFrame(TypedDict):
    type: Literal["delta"]
    text: str


class DreamLeft(TypedDict):
    dream: str | None


class Drift(TypedDict):
    kind: Literal["gone", "unmapped"]
    name: str
    where: str


class EmbedderState(TypedDict):
    model: str
    state: Literal["off", "not_loaded", "loading", "downloading", "ready", "failed"]
    detail: str


class Ended(TypedDict):
    conversation: str


class Entity(TypedDict):
    """A person, pet, place or project, in the words of one memory. `people` works out which are the same."""

    names: list[str]
    relation: str
    """To the user, such as "sister". It may be empty."""

    type: Literal["person", "pet", "place", "project"] | None
    person: int | None
    """Set by a merge, a split or a rename. The same number is the same person."""

    renamed: str
    """The name that the owner gave, if any."""


class ErasedMemory(TypedDict):
    id: int
    kind: str
    text: str
    level: str
    collateral: bool
    rewritten: bool


class ErasedTurn(TypedDict):
    id: int
    role: str
    at: str | None
    text: str
    left: str | None


class Errand(TypedDict):
    """A change to the archive that a message asked for. The fields are those of the route that carries it out."""

    action: Literal["delete", "relabel", "export"]
    store: str | None
    batch: int | None
    to: str | None
    what: Literal["archive", "history", "beliefs"] | None


class ErrorFrame(TypedDict):
    title: str
    status: int
    code: str
    """For programs."""

    detail: str
    """What went wrong, and what to do."""

    notices: list[str]
    plain: str | None
    """If `detail` names a field, the same for someone at a form."""

    type: Literal["error"]


class Evidence(TypedDict):
    turn: int
    quote: str
    role: Literal["statement", "context", "repeat", "ending", "corrected"]
    """`context` is what the statement needs to make sense, and `corrected` was wrong."""


class Exchanged(TypedDict):
    incoming: list[str]
    outgoing: list[str]
    conflicts: list[str]
    notices: list[str]


class ExportPage(TypedDict):
    items: list[dict[str, Any]]
    """Records of Clanka JSON Lines, or each one's `markdown`."""

    next: str | None
    """Pass it as `after` for the next page."""


class Failing(TypedDict):
    step: str
    times: int
    reasons: list[str]


class Finding(TypedDict):
    severity: Literal["error", "warning"]
    line: int
    message: str


class Forked(Created):
    archived: str


class Freeze(TypedDict):
    frozen: bool


class Grant(TypedDict):
    id: str
    scopes: list[Literal["chat", "read", "write", "doctor", "create", "admin"]]
    companion: str | None
    name: str | None
    expires: str | None


class Guide(TypedDict):
    text: str


class HalfOfSessions(TypedDict):
    """The averages per session over the earlier or the later half of the sessions."""

    helped: float
    corrections: float


class Health(TypedDict):
    status: str
    version: str
    pid: int


class Idle(TypedDict):
    name: str
    characters: int


class Indexed(TypedDict):
    path: str
    notes: int
    text: str
    notices: list[str]


class InstalledServer(TypedDict):
    server: str
    title: str


class IssuedToken(Grant):
    token: str


class KeyKept(TypedDict):
    key_store: Literal["keychain", "file"]
    notices: list[str]


class Lesson(TypedDict):
    batches: list[int]
    messages: int
    calls: int
    confirm: str
    done: bool


class LevelWeights(TypedDict):
    faint: float
    normal: float
    vivid: float
    seared: float


class Link(TypedDict):
    url: str
    expires: str


class Lint(TypedDict):
    findings: list[Finding]
    tokens: int


class ListedChat(TypedDict):
    name: str
    title: str
    last_at: str
    unread: int
    roleplay: str | None


class ListedCompanion(TypedDict):
    id: str
    name: str
    soul: str
    problems: list[str]
    archived: bool


class ListedConversation(TypedDict):
    id: int
    store: str
    conversation: str
    title: str | None
    project: str | None
    count: int
    first_turn: int | None
    first: str | None
    last: str | None


class ListedJob(TypedDict):
    id: int
    kind: Literal[
        "reflect",
        "learn",
        "sleep",
        "wake",
        "consolidate",
        "reread",
        "reinterpret",
        "rewrite",
        "scrub",
        "upgrade",
        "caption",
        "remind",
        "summarize",
        "scenes",
    ]
    conversation: str | None
    done: int | None
    left: int | None
    attempts: int
    error: str | None
    retry_at: str | None
    repair: bool


class ListedRoleplay(TypedDict):
    id: int
    name: str
    recap: str
    """The story so far. It is empty until something has been kept."""

    world: str | None
    """The world whose other companions may recall it."""

    chat: str | None
    """The chat that it goes on in, if it has one."""

    turns: int
    last_at: str | None


class LoreAdded(TypedDict):
    added: int
    path: str
    notices: list[str]


class Matches(TypedDict):
    turns: list[ErasedTurn]
    memories: list[ErasedMemory]
    trimmed: list[int]
    other: list[str]
    reminders: list[str]
    pictures: list[int]
    summaries: list[str]


class Memory(TypedDict):
    id: int
    kind: Literal["fact", "preference", "promise", "thread", "episode", "self", "shared"]
    level: Literal["faint", "normal", "vivid", "seared"]
    feeling: float | None
    text: str
    form: Literal["note", "quote", "wrapped"]
    """Whether the text is a model's note or the speaker's own words."""

    dates: dict[str, str]
    """The day that a word like "yesterday" in the text means."""

    subject: str
    lasting: bool
    status: Literal["current", "superseded", "resolved", "merged", "withdrawn", "retired", "undone"]
    mentions: int
    valid_from: str | None
    valid_until: str | None
    supersedes: int | None
    author: Literal["companion", "owner"]
    edited: bool
    evidence: list[Evidence]
    first_text: str | None
    due_at: str | None
    card: Literal["self", "people", "projects", "decisions", "ways", "own"] | None
    outdated: bool
    about: list[str]
    """The names of the people, pets, places and projects in it."""

    entities: list[Entity]
    """The same, with other names and relations."""

    happened: str | None
    """A year, a month or a day, such as 2025-07, or two with a slash between."""

    yearly: bool
    """It comes round each year, as a birthday does."""

    roleplay: str | None
    """The role-play that it belongs to, if any."""

    story_kind: (
        Literal[
            "location",
            "present",
            "possession",
            "quest",
            "character",
            "bond",
            "secret",
            "place",
            "event",
            "scene",
        ]
        | None
    )
    """What it is in that role-play."""


class MemoryChange(TypedDict):
    id: int
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


class ModelCheck(TypedDict):
    name: Literal["chat", "structured_output", "context_window", "extractor"]
    ok: bool
    detail: str


class ModelState(TypedDict):
    name: str
    base_url: str | None
    context_window: int | None
    builtin: BuiltinState | None
    warning: str | None


class Month(TypedDict):
    month: str
    sessions: int
    notes: int
    warnings: int
    fixes: int
    violations: int
    corrections: int
    skill_uses: int
    skills_corrected: int


class Mood(TypedDict):
    valence: float
    energy: float
    warmth: float
    why: str


class Moved(TypedDict):
    turns: int
    roleplay: str | None
    write: int


class Neighbour(TypedDict):
    id: int
    source_id: str | None
    role: Literal["user", "assistant", "other"]
    speaker: str | None
    text: str
    at: str | None


class Note(TypedDict):
    id: str
    title: str
    type: Literal[
        "fact",
        "note",
        "insight",
        "decision",
        "lesson",
        "regret",
        "error",
        "gotcha",
        "flow",
        "guard",
        "todo",
        "plan",
        "velocity",
        "preference",
        "journal",
        "score",
        "status",
    ]
    tags: list[str]
    text: str
    created: str | None
    updated: str | None
    superseded_by: str | None
    book: Literal["project", "personal", "global"]
    path: str


class NotebookState(TypedDict):
    project: str
    folders: dict[str, str]
    counts: dict[str, int]
    unembedded: int
    last_session: str | None
    problems: list[str]


class NotesImported(TypedDict):
    imported: dict[str, int]
    skipped: int
    files: list[str]
    notices: list[str]


class PastMood(TypedDict):
    id: int
    at: str
    valence: float
    energy: float
    warmth: float
    why: str
    turn: int | None


class Pattern(TypedDict):
    notes: list[Note]
    sessions: int


class Person(TypedDict):
    id: int
    name: str
    """For someone whose name is unknown, their relation."""

    aliases: list[str]
    relation: str | None
    """The latest, such as "sister" or "Priya's husband"."""

    type: Literal["person", "pet", "place", "project"]
    related_to: int | None
    """Whose relation they are, if not the user's."""

    appears_with: list[int]
    """Those with whom they share a memory."""

    relation_may_have_ended: bool
    """Only memories that are no longer current give the relation."""


class PersonPage(Person):
    memories: list[Memory]
    """What is true of them now, newest first."""

    history: list[Memory]
    """What was once true, or is settled."""


class Persona(TypedDict):
    persona: str
    changed: bool
    diff: list[str]


class Prepared(TypedDict):
    conversation: str | None
    dreaming: bool
    notices: list[str]
    roleplay: str | None


class Queued(TypedDict):
    jobs: int


class ReadyPersona(TypedDict):
    id: Literal["friend", "explorer", "coach", "storyteller"]
    summary: str


class RecallSettings(TypedDict):
    budget: int
    limit: int
    seared_limit: int
    min_relevance: float
    min_score: float
    fts_weight: float
    speaker_boost: float
    time_boost: float
    mood_weight: float
    thread_boost: float
    faint_half_life: float
    normal_half_life: float
    vivid_floor: float
    level_weights: LevelWeights
    signals_off: list[
        Literal[
            "keywords",
            "meaning",
            "neighbours",
            "speaker",
            "time",
            "length",
            "telling",
            "when",
            "question",
            "repeat",
            "level",
            "age",
            "mood",
            "thread",
            "history",
            "diary",
            "people",
            "timeline",
        ]
    ]


class Recalled(TypedDict):
    id: int
    source: Literal["memory", "turn"]
    kind: (
        Literal["fact", "preference", "promise", "thread", "episode", "self", "shared"]
        | Literal["user", "assistant", "other"]
    )
    text: str
    at: str | None
    relevance: float
    score: float
    """The relevance times every factor."""

    factors: dict[str, float]
    parts: dict[str, float]
    """What the relevance is made of."""

    missed: str | None
    """Why it would not be shown."""

    roleplay: str | None
    """The role-play that it is from, if any."""

    told_by: str | None
    """The other companion of its world whose memory it is, and whose id."""


class RecoveryKey(TypedDict):
    key: str


class Reembedding(TypedDict):
    model: str
    unembedded: int
    notices: list[str]


class Relabelling(TypedDict):
    entries: int
    conversations: int
    to: str
    confirm: str
    done: bool


class Remembered(Memory):
    notices: list[str]


class Reminder(TypedDict):
    id: int
    text: str
    at: str
    """When it is next due, in the user's own offset."""

    repeat: Literal["daily", "weekdays", "weekly", "monthly", "yearly"] | None
    turn: int | None
    """The message that asked for it."""


class Removal(TypedDict):
    id: str
    counts: Counts | None
    files: list[str]
    key_store: Literal["keychain", "file"]
    confirm: str
    notices: list[str]
    done: bool


class Reply(TypedDict):
    reply: str
    conversation: str | None
    turn: int | None
    """The stored reply; null if it was stopped before its first word."""

    message_turn: int | None
    """The stored message."""

    stopped: bool
    cut_off: bool
    """It reached its length limit."""

    frozen: bool
    """The message was the doctor token."""

    tiredness: Literal["rested", "tired", "sleepy"]
    dreamt: bool
    """This exchange was part of a dream."""

    roleplay: str | None
    """The role-play that it was part of."""

    ended: Literal["slept", "woke"] | None
    """The conversation ended with this reply."""

    errand: Errand | None
    """What the message asked for. Its route must still be called."""

    notices: list[str]


class ResetFrame(TypedDict):
    """Tells the client to discard this reply's deltas so far, which turned out to be the model's reasoning."""

    type: Literal["reset"]


class Restored(TypedDict):
    id: str
    name: str
    soul: str
    notices: list[str]


class Rollback(TypedDict):
    memories: list[MemoryChange]
    mood: Mood | None
    fragments: int
    muted_turns: int
    unmuted_turns: int
    moved_turns: int
    to: str
    seared_kept: list[int]
    jobs: int
    changes_anything: bool
    confirm: str
    done: bool
    write: int | None


class Saved(TypedDict):
    note: Note
    near: list[Note]
    replaced: str | None
    superseded: list[str]
    notices: list[str]


class Scores(TypedDict):
    hit_rate: float
    mrr: float | None
    cases: list[CaseOutcome]
    notices: list[str]


class Session(TypedDict):
    id: str
    draft_key: str


class SignedIn(TypedDict):
    proof: str


class Sketch(TypedDict):
    persona: str
    rounds: int
    faults: list[str]
    notices: list[str]


class SkillRecord(TypedDict):
    """How a skill has done since it was last patched."""

    skill: str
    uses: int
    corrected: int
    steps: list[Failing]
    needs_patch: bool


class Slept(TypedDict):
    conversation: str | None
    episode: Memory | None
    pending: bool
    woke: bool
    summary: str | None
    detail: str


class SoulFile(TypedDict):
    path: str
    text: str
    revision: str


class Speaker(TypedDict):
    name: str
    role: Literal["user", "assistant", "other"]
    count: int


class StageMedians(TypedDict):
    """Milliseconds, over the last 25 replies since the daemon started. A stage that has not run is null."""

    storing_message: int | None
    recalling: int | None
    """Searching, and building the prompt."""

    first_word: int | None
    """From the request to the model until its first word."""

    writing: int | None
    """From the model's first word to its last."""

    storing_reply: int | None


class Status(TypedDict):
    version: str
    config: str
    model: ModelState
    embedder: EmbedderState
    problems: list[str]
    bad_settings: list[str]
    """The problems that would keep the daemon from starting."""


class Store(TypedDict):
    id: int
    name: str
    auto_recall: bool
    format: str | None
    own: bool | None


class Summary(TypedDict):
    period: str
    """A month such as 2025-07, or a year."""

    text: str
    sources: list[int]
    """The ids of the diary entries that it was made from."""


class Switched(TypedDict):
    batches: list[int]


class SystemMessage(TypedDict):
    text: str


class TakenBack(TypedDict):
    write: int
    """Its entry in the log, which `undo` takes."""


class Told(TypedDict):
    context: str
    notice: str


class Tuned(TypedDict):
    current: Scores
    cross_validated: Scores
    changes: dict[str, float]


class Turn(TypedDict):
    id: int
    conversation: str
    store: str
    batch: int | None
    title: str | None
    project: str | None
    source_id: str | None
    role: Literal["user", "assistant", "other"]
    speaker: str | None
    text: str
    unmeant: Literal["joke", "slip", "game"] | None
    muted: bool
    """It was rolled back, so it is listed but never recalled."""

    at: str | None
    stopped: bool
    cut_off: bool
    """The reply reached its length limit."""

    old_branch: bool
    """An edit left it out of its chat. It is still recalled."""

    unprompted: Literal["reminder", "thread", "birthday", "silence"] | None
    """Why the companion wrote first."""

    has_picture: bool
    chat: str | None
    """The name of its chat, if it was said in one."""

    roleplay: str | None
    """The role-play that it belongs to, if any."""

    dreamt: bool


class Undone(TypedDict):
    memories: list[MemoryChange]
    mood: Mood | None
    fragments: int
    muted_turns: int
    unmuted_turns: int
    moved_turns: int
    write: int
    undid: int
    action: str
    notices: list[str]


class Unlearnt(TypedDict):
    memories: list[MemoryChange]
    mood: Mood | None
    fragments: int
    muted_turns: int
    unmuted_turns: int
    moved_turns: int
    confirm: str
    done: bool
    write: int | None


class UnpromptedFrame(TypedDict):
    """Delivers a message that the companion wrote first. It is stored already."""

    type: Literal["unprompted"]
    turn: Turn


class Unrecorded(TypedDict):
    reason: str
    count: int
    last_at: str


class Unused(TypedDict):
    sessions: int
    idle: list[Idle] | None


class Updating(TypedDict):
    changed: bool
    left: int


class Upgrade(TypedDict):
    messages: int
    calls: int
    confirm: str
    done: bool
    write: int | None


class Uploaded(TypedDict):
    picture: str
    """Pass it as a message's `picture`. Until then it is only held in memory."""


class Violation(TypedDict):
    guard: str
    title: str
    file: str
    line: int
    text: str


class Welcome(TypedDict):
    personas: list[ReadyPersona]
    servers: list[InstalledServer]
    """Installed on the daemon's machine, and worth offering since no model has been chosen."""


class Why(TypedDict):
    standing: list[Memory]
    recalled: list[Recalled]


class WhyEmpty(TypedDict):
    cause: Literal["small_talk", "retired", "corrected", "undone", "left_out", "no_match"] | None
    memory: int | None


class WorldInfo(TypedDict):
    entries: dict[str, dict[str, Any]]
    """By number, in SillyTavern's own fields."""


class Write(TypedDict):
    id: int
    at: str
    actor: Literal[
        "owner",
        "doctor",
        "host",
        "app",
        "reflection",
        "learning",
        "sleep",
        "consolidation",
        "waking",
        "rereading",
        "upgrade",
        "reminder",
    ]
    action: str
    memory: int | None
    turn: int | None
    before: dict[str, Any] | None
    """For a memory, its `text`, `kind`, `level`, `status`, `evidence` and more, as stored."""

    after: dict[str, Any] | None
    """For a memory, its `text`, `kind`, `level`, `status`, `evidence` and more, as stored."""

    reason: str | None
    part_of: int | None


class Advised(TypedDict):
    warnings: list[Note]
    fixes: list[Note]
    notes: list[Note]
    text: str
    notices: list[str]


class Begun(TypedDict):
    """A stored message, with the prompt that a host needs to answer it."""

    turn: int
    conversation: str
    messages: list[Message]
    context: str
    max_tokens: int
    notices: list[str]


class Character(TypedDict):
    name: str
    aliases: list[str]
    memories: list[Memory]
    """What is true of them now, other than events."""


class CompanionState(TypedDict):
    id: str
    name: str
    soul: str
    world: str | None
    frozen: bool
    archived: bool
    mood: Mood
    feels: str
    persona_changed: bool
    pending_jobs: int
    failed_jobs: int
    job_error: str | None
    open_conversations: list[str]
    counts: Counts
    last_write: int
    unembedded: int
    recovery_taken: bool
    last_backup: str | None
    unread: int
    avatar: int | None
    unsupported_language: str | None
    problems: list[str]
    unrecorded: list[Unrecorded]
    reply_times: StageMedians


class Compounding(TypedDict):
    verdict: Literal["too early", "compounding", "flat", "slipping"]
    sessions: int
    earlier: HalfOfSessions | None
    later: HalfOfSessions | None
    months: list[Month]


class DoneFrame(Reply):
    """Ends a reply. It is sent once the reply and its reflection job are stored."""

    type: Literal["done"]


class Drafted(Created):
    rounds: int
    findings: list[Finding]


class Erasure(TypedDict):
    turns: int
    memories: int
    episodes: int
    fragments: int
    log_entries: int
    backups: int
    found: bool
    matches: Matches | None
    notices: list[str]
    confirm: str
    done: bool


class Estimate(TypedDict):
    similar: list[Note]
    typical: float | None
    unit: str | None
    overrun: float | None


class FoundNote(TypedDict):
    note: Note
    relevance: float


class FoundTurn(Neighbour):
    store: str
    conversation: str
    title: str | None
    project: str | None
    batch: int | None
    chat: str | None
    roleplay: str | None
    relevance: float
    score: float
    factors: dict[str, float]
    parts: dict[str, float]
    before: list[Neighbour]
    after: list[Neighbour]


class Guarded(TypedDict):
    ok: bool
    guards: int
    files: int
    violations: list[Violation]
    broken: list[str]
    notices: list[str]


class Happening(Memory):
    when: str
    """Its place in time: `happened`, its anniversary in this period, or else the day it was said."""


class ImportReport(TypedDict):
    batch: int | None
    imported: int
    skipped: int
    skipped_because: dict[str, int]
    stores: dict[str, int]
    batches: list[int]
    broken: list[Broken]
    files_ignored: int
    redacted: int
    notices: list[str]
    replaced: int
    speakers: list[Speaker]
    undecided: list[str]


class Kept(TypedDict):
    write: int
    action: str
    memory: Memory
    undone_by: int | None


class ListedStore(Store):
    state: Literal["filled", "empty", "unknown"]
    count: int | None
    embedded: int | None
    undated: int | None
    first: str | None
    last: str | None
    reason: str | None
    being_deleted: bool


class NotesFound(TypedDict):
    items: list[FoundNote]
    next: str | None
    """Pass it as `after` for the next page."""

    notices: list[str]


class PastExchange(TypedDict):
    message: Turn
    reply: Turn | None
    recalled: list[Recalled]
    changed: list[int]
    """The recalled memories whose text or status has changed since."""

    standing_count: int
    """How many lines of the cards were in view too."""

    kept: list[Kept]
    reflecting: bool
    """It has yet to decide what to keep."""

    error: str | None
    """Why that is held up."""

    alternatives: list[Alternative]
    """Every try at the reply, oldest first."""

    caption: str | None
    """What the model saw in the message's picture."""

    reminders: list[Reminder]
    """Those that the message asked for, as they were understood."""

    remarks: list[str]
    """What it could not do of what the message asked, or did unasked."""

    earlier_replies: list[Turn]
    """In a group chat, those of the characters who answered first."""


class RoleplayPage(ListedRoleplay):
    state: list[Memory]
    """Where it is, who is there, what is carried and the quests."""

    cast: list[Character]
    scenes: list[Memory]
    """In order. Chapters are written from these."""


ServerFrame: TypeAlias = DeltaFrame | ResetFrame | DoneFrame | ErrorFrame | UnpromptedFrame


class Story(Memory):
    turns: list[Turn]
    history: list[Write]
    earlier: list[Memory]
    later: list[Memory]


class ChangedExchange(PastExchange):
    notices: list[str]
