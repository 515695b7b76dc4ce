"""The client's side of project notebooks: set-up, hooks, MCP tools and syncing through git."""
