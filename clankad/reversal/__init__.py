"""Reverses logged writes. `plan` works out what changes; `undo`, `rollback` and `retraction` choose the writes."""
