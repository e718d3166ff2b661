"""What the token counts in a log show of each app: its tokenizers, and when they changed."""
