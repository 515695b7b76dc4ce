"""The chat model: any OpenAI-compatible endpoint, or the built-in one."""
