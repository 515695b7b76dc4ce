"""The companion writing first: reminders, its own initiative, and how the user is told."""
