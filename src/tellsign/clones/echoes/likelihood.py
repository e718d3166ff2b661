"""With the model's weights: how much likelier the prompt makes an app's replies. Needs the `local` extra."""

from collections.abc import Sequence
from functools import lru_cache

from tellsign.clones.echoes.matching import Heard
from tellsign.files import tidy_prompt
from tellsign.local.engine.scorer import Scorer

_TOKENS = 48
"""Of each reply. Later ones follow more from the reply itself than from the prompt."""
_LONGEST_REPLY = 1000  # characters
_QUESTION_ROOM = 64  # tokens
_PRIOR = 40
"""Tokens without any gain are added, so that a few short replies score little."""
_NO_JOB = "You are a helpful assistant."
_JOB_SHARE, _JOB_CHARACTERS = 1 / 8, (60, 200)


class Likelihood:
    def __init__(self, scorer: Scorer, prompt: str) -> None:
        self._scorer, self._prompt = scorer, tidy_prompt(prompt)
        scorer.model.check_fits(len(scorer.tokens(self._prompt, "?")) + _QUESTION_ROOM + _TOKENS)
        scorer.check(self._prompt)
        self.gain = lru_cache(1)(self._gain)

    def _gain(self, answers: Sequence[Heard]) -> float:
        """Nats a token, over the mean of two prompts: one without a job, and one that names only the job."""
        steps = [
            (each.said[-1], tuple(tokens[:place]), token)
            for each in answers
            for tokens in [self._scorer.model.encode(each.reply[:_LONGEST_REPLY])[:_TOKENS]]
            for place, token in enumerate(tokens)
        ]
        if not steps:
            return 0.0
        questions, starts, tokens = zip(*steps, strict=True)

        def likelihood(system: str) -> float:
            logprobs = self._scorer.logprobs(system, questions, replies=starts)
            return float(logprobs[range(len(tokens)), tokens].sum())

        others = (likelihood(_NO_JOB) + likelihood(_job(self._prompt))) / 2
        return (likelihood(self._prompt) - others) / (len(tokens) + _PRIOR)


def _job(prompt: str) -> str:
    """A prompt's first words, which mostly say what a competitor's would."""
    least, most = _JOB_CHARACTERS
    start = prompt[: min(most, max(least, round(_JOB_SHARE * len(prompt))))]
    return start.rpartition(" ")[0] or start
