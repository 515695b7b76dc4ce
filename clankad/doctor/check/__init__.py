"""`doctor check`: `soundness` looks inside the vault, and `surroundings` at what it depends on."""
