"""What tells models apart whatever their system prompt: knowledge, tokenizers and an API's metadata."""
