"""Project notebooks, from the side of the project and its coding agent."""
