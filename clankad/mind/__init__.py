"""What a companion does with what it heard. The model proposes; code decides."""
