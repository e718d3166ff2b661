"""Which model is behind an LLM app, and is it running a copy of your system prompt?"""

import lazy_loader

# The names are listed in __init__.pyi, and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
