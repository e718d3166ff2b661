"""What `verify --weights` computes, on one model in bfloat16, and kept so that a killed run resumes."""

import hashlib
from functools import cached_property

from benchmarks.common import kept


class KeptGains:
    def __init__(self, folder, size):
        self._folder, self._size = folder / f"gains-{size}", size

    def of(self, prompt):
        def compute(answers):
            from tellsign.clones.echoes.likelihood import Likelihood

            return Likelihood(self._scorer, prompt).gain(answers)

        def gain(answers):
            name = hashlib.sha256(repr((prompt, answers)).encode()).hexdigest()[:16]
            return kept(self._folder / name, lambda: compute(answers))

        return gain

    @cached_property
    def _scorer(self):
        import torch

        from tellsign.local.chat_model import ChatModel
        from tellsign.local.engine.scorer import Scorer

        return Scorer(ChatModel.load(f"HuggingFaceTB/SmolLM2-{self._size}-Instruct", dtype=torch.bfloat16))
