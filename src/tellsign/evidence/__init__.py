"""What tells models apart whatever their system prompt: their knowledge, their tokenizer, an API's metadata."""
