"""Asks a chat page in the user's own browser. Only this package needs the extra `browser`."""
