CREATE TABLE batches (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    at FLOAT NOT NULL,
    learnt_to JSON
);

CREATE TABLE personas (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    text TEXT NOT NULL,
    at FLOAT NOT NULL
);

CREATE TABLE state (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    frozen BOOLEAN NOT NULL,
    archived BOOLEAN DEFAULT '0' NOT NULL,
    embedder TEXT,
    embedder_sample BLOB,
    consolidated_at FLOAT,
    hash_key BLOB NOT NULL
);

CREATE TABLE stores (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    auto_recall BOOLEAN NOT NULL,
    format TEXT,
    UNIQUE (name)
);

CREATE TABLE tombstones (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    digest BLOB NOT NULL,
    erasure TEXT NOT NULL,
    words INTEGER,
    lead INTEGER,
    spans JSON
);

CREATE TABLE writes (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    at FLOAT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    memory_id INTEGER,
    turn_id INTEGER,
    "before" JSON,
    "after" JSON,
    reason TEXT,
    part_of INTEGER
);
CREATE INDEX ix_writes_at ON writes (at);
CREATE INDEX ix_writes_memory_id ON writes (memory_id);
CREATE INDEX ix_writes_part_of ON writes (part_of);
CREATE INDEX ix_writes_turn_id ON writes (turn_id);

CREATE TABLE conversations (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    store_id INTEGER NOT NULL,
    "key" TEXT NOT NULL,
    chat TEXT,
    title TEXT,
    project TEXT,
    last_at FLOAT,
    ended_at FLOAT,
    dream BOOLEAN DEFAULT '0' NOT NULL,
    spent INTEGER DEFAULT '0' NOT NULL,
    lapsed BOOLEAN DEFAULT '0' NOT NULL,
    summary TEXT,
    standing JSON,
    tail JSON,
    away FLOAT,
    budget INTEGER,
    first_in_view INTEGER DEFAULT '0' NOT NULL,
    queued_to INTEGER DEFAULT '0' NOT NULL,
    FOREIGN KEY(store_id) REFERENCES stores (id)
);
CREATE UNIQUE INDEX conversations_key ON conversations (store_id, "key");
CREATE INDEX conversations_of_apps ON conversations (chat) WHERE tail IS NOT NULL;
CREATE UNIQUE INDEX conversations_open ON conversations (chat) WHERE chat IS NOT NULL AND ended_at IS NULL;
CREATE INDEX ix_conversations_chat ON conversations (chat);
CREATE INDEX ix_conversations_store_id ON conversations (store_id);

CREATE TABLE memories (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    level TEXT DEFAULT 'normal' NOT NULL,
    feeling FLOAT,
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    lasting BOOLEAN NOT NULL,
    status TEXT DEFAULT 'current' NOT NULL,
    mentions INTEGER DEFAULT '1' NOT NULL,
    valid_from FLOAT,
    valid_until FLOAT,
    utc_offset INTEGER,
    supersedes_id INTEGER,
    ended_by INTEGER,
    persona_id INTEGER,
    conversation_id INTEGER,
    author TEXT NOT NULL,
    edited BOOLEAN DEFAULT '0' NOT NULL,
    first_text TEXT,
    due_at FLOAT,
    rose_at FLOAT,
    card TEXT,
    filed BOOLEAN DEFAULT '0' NOT NULL,
    FOREIGN KEY(supersedes_id) REFERENCES memories (id),
    FOREIGN KEY(persona_id) REFERENCES personas (id),
    FOREIGN KEY(conversation_id) REFERENCES conversations (id)
);
CREATE INDEX ix_memories_conversation_id ON memories (conversation_id);
CREATE INDEX ix_memories_persona_id ON memories (persona_id);
CREATE INDEX ix_memories_supersedes_id ON memories (supersedes_id);
CREATE INDEX memories_card ON memories (card, status);
CREATE INDEX memories_edited ON memories (edited, status);
CREATE INDEX memories_filed ON memories (filed);
CREATE INDEX memories_kind ON memories (kind, status);
CREATE INDEX memories_lasting ON memories (lasting, filed, status);
CREATE INDEX memories_set_aside ON memories (status) WHERE status IN ('merged', 'withdrawn', 'retired', 'undone');
CREATE INDEX memories_standing ON memories (lasting, filed, status, subject, mentions);

CREATE TABLE turns (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    conversation_id INTEGER NOT NULL,
    parent_id INTEGER,
    store_id INTEGER NOT NULL,
    batch_id INTEGER,
    source_id TEXT,
    identity BLOB,
    role TEXT NOT NULL,
    speaker TEXT,
    text TEXT NOT NULL,
    at FLOAT,
    utc_offset INTEGER,
    sorts_at FLOAT NOT NULL,
    status TEXT DEFAULT 'live' NOT NULL,
    stopped BOOLEAN DEFAULT '0' NOT NULL,
    unmeant TEXT,
    muted BOOLEAN DEFAULT '0' NOT NULL,
    term_count INTEGER NOT NULL,
    telling INTEGER NOT NULL,
    asks INTEGER NOT NULL,
    dated BOOLEAN NOT NULL,
    wording INTEGER NOT NULL,
    FOREIGN KEY(conversation_id) REFERENCES conversations (id),
    FOREIGN KEY(parent_id) REFERENCES turns (id),
    FOREIGN KEY(store_id) REFERENCES stores (id),
    FOREIGN KEY(batch_id) REFERENCES batches (id)
);
CREATE INDEX ix_turns_conversation_id ON turns (conversation_id);
CREATE INDEX ix_turns_parent_id ON turns (parent_id);
CREATE INDEX ix_turns_store_id ON turns (store_id);
CREATE UNIQUE INDEX turns_identity ON turns (conversation_id, identity) WHERE identity IS NOT NULL;
CREATE INDEX turns_in_order ON turns (store_id, sorts_at, id);
CREATE INDEX turns_inventory ON turns (store_id, status, muted, at);
CREATE INDEX turns_of_batch ON turns (batch_id, sorts_at, id);

CREATE TABLE cues (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    for_turn_id INTEGER NOT NULL,
    cue TEXT NOT NULL,
    memory_id INTEGER,
    FOREIGN KEY(for_turn_id) REFERENCES turns (id),
    FOREIGN KEY(memory_id) REFERENCES memories (id)
);
CREATE INDEX ix_cues_for_turn_id ON cues (for_turn_id);
CREATE INDEX ix_cues_memory_id ON cues (memory_id);

CREATE TABLE evidence (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    memory_id INTEGER NOT NULL,
    turn_id INTEGER NOT NULL,
    quote TEXT NOT NULL,
    FOREIGN KEY(memory_id) REFERENCES memories (id),
    FOREIGN KEY(turn_id) REFERENCES turns (id)
);
CREATE INDEX ix_evidence_memory_id ON evidence (memory_id);
CREATE INDEX ix_evidence_turn_id ON evidence (turn_id);

CREATE TABLE fragments (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    turn_id INTEGER NOT NULL,
    text TEXT NOT NULL,
    FOREIGN KEY(turn_id) REFERENCES turns (id)
);
CREATE INDEX ix_fragments_turn_id ON fragments (turn_id);

CREATE TABLE jobs (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    conversation_id INTEGER,
    turn_id INTEGER,
    progress JSON,
    attempts INTEGER DEFAULT '0' NOT NULL,
    error TEXT,
    retry_at FLOAT,
    FOREIGN KEY(conversation_id) REFERENCES conversations (id),
    FOREIGN KEY(turn_id) REFERENCES turns (id)
);
CREATE INDEX ix_jobs_conversation_id ON jobs (conversation_id);
CREATE INDEX ix_jobs_turn_id ON jobs (turn_id);

CREATE TABLE memory_vectors (
    id INTEGER NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(id) REFERENCES memories (id)
);
CREATE INDEX memory_vectors_id ON memory_vectors (id);

CREATE TABLE moods (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    at FLOAT NOT NULL,
    valence FLOAT NOT NULL,
    energy FLOAT NOT NULL,
    warmth FLOAT NOT NULL,
    why TEXT NOT NULL,
    turn_id INTEGER,
    FOREIGN KEY(turn_id) REFERENCES turns (id)
);
CREATE INDEX ix_moods_turn_id ON moods (turn_id);

CREATE TABLE recalls (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    for_turn_id INTEGER NOT NULL,
    memory_id INTEGER,
    turn_id INTEGER,
    standing BOOLEAN NOT NULL,
    relevance FLOAT,
    factors JSON,
    FOREIGN KEY(for_turn_id) REFERENCES turns (id),
    FOREIGN KEY(memory_id) REFERENCES memories (id),
    FOREIGN KEY(turn_id) REFERENCES turns (id)
);
CREATE INDEX ix_recalls_for_turn_id ON recalls (for_turn_id);
CREATE INDEX ix_recalls_memory_id ON recalls (memory_id);
CREATE INDEX ix_recalls_turn_id ON recalls (turn_id);

CREATE TABLE turn_vectors (
    id INTEGER NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (id),
    FOREIGN KEY(id) REFERENCES turns (id)
);
CREATE INDEX turn_vectors_id ON turn_vectors (id);

CREATE VIRTUAL TABLE turn_terms USING fts5(terms, content='', contentless_delete=1, tokenize='ascii');
CREATE VIRTUAL TABLE memory_terms USING fts5(terms, content='', contentless_delete=1, tokenize='ascii');

INSERT INTO state (id, frozen, hash_key) VALUES (1, 0, randomblob(32));
INSERT INTO stores (id, name, auto_recall, format) VALUES (1, 'conversations', 1, NULL), (2, 'notes', 0, 'notes');
