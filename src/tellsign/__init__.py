"""Which model is behind an LLM app, and is it running a copy of your system prompt?"""
