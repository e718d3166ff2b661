"""Makes fingerprints on one loaded model. Needs the `local` extra."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from random import Random

from tellsign.base.errors import InputError
from tellsign.base.progress import Progress, silent
from tellsign.clones.promprint.contrasts import PromptSet, prompt_set, texts
from tellsign.clones.promprint.fingerprint import BaseModelId, Fingerprint, Kind, Method, Pair
from tellsign.clones.promprint.hits import WITHOUT_A_FINGERPRINT, without_weak_pairs
from tellsign.clones.promprint.measuring import Panel
from tellsign.clones.promprint.objective import Objective
from tellsign.clones.promprint.paper import PaperSearch, PaperSettings
from tellsign.clones.promprint.survey import Survey, unlikely_pairs
from tellsign.clones.promprint.swaps import SwapSearch, SwapSettings
from tellsign.clones.promprint.vocabulary import Vocabulary
from tellsign.clones.promprint.wording import Secrecy
from tellsign.local.chat_model import ChatModel
from tellsign.local.engines import quantised
from tellsign.local.kernels import Int8Linear
from tellsign.local.scorer import Scorer

_QUERY_ROOM = 128
"""Tokens of the context."""
_LONG_PROMPT = 1000
"""Tokens. Each edit of such a prompt costs as much as many queries, so fewer are made."""
_PAPER_CONTRASTS = 10
_SPARE_PAIRS = 3
"""So many more start the search, and the worst are dropped on the way."""
_CONTROL_GUIDES, _CONTROL_PANEL = 2, 6


@dataclass(frozen=True)
class Effort:
    """How much work a fingerprint gets."""

    search: SwapSettings = SwapSettings()  # noqa: RUF009 (It is frozen.)
    breadth: float = 1.0
    """The share of the shipped requests that are tried as starts."""
    seen: tuple[int, int, int] = (4, 3, 1)
    """The edits, look-alikes and unrelated prompts of the search."""
    held_out: tuple[int, int, int] = (5, 15, 2)
    """Those that only measure its pairs."""
    plain: int = 14
    """The queries whose openings are counted."""
    controls: int = 5
    control_steps: int = 15


NORMAL = Effort()
QUICK = Effort(SwapSettings(steps=0), 0.5, (1, 2, 0), (3, 10, 0), 12, 4, 5)


class Maker:
    """Without a `seed`, queries come from the system's random source and cannot be made again."""

    def __init__(
        self,
        model: ChatModel,
        method: Method = "contrastive",
        effort: Effort = NORMAL,
        *,
        prefix: str | None = None,
        seed: int | None = None,
    ) -> None:
        _check_model(model, method)
        if prefix is None:
            prefix = texts("queries")["prefix"] if method == "paper" else ""
        self.scorer = Scorer(model, lead=prefix)
        self.vocabulary = Vocabulary(model)
        self._method, self._effort, self._seed = method, effort, seed
        self._controls: dict[str, tuple[Pair, ...]] = {}

    def make(
        self, prompt: str, contrasts: Sequence[str], pairs: int, progress: Progress = silent
    ) -> Fingerprint:
        """Search for so many pairs, and keep those that hold on prompts which the search never saw."""
        found = self.search(prompt, contrasts, pairs, progress)
        if self._method == "paper":
            return found
        if (kept := without_weak_pairs(found)) is None:
            raise InputError(
                f"This prompt is too generic to fingerprint on {found.model.name}, whose replies start much "
                f"the same under other prompts for the same job. {WITHOUT_A_FINGERPRINT}"
            )
        return kept

    def search(
        self, prompt: str, contrasts: Sequence[str], pairs: int, progress: Progress = silent
    ) -> Fingerprint:
        """A fingerprint with all the pairs that were found, however weak."""
        model, secrecy, rng = self.scorer.model, Secrecy(prompt), self._random(prompt)
        model.check_fits(len(self.scorer.start(prompt)) + _QUERY_ROOM)
        self.scorer.check(prompt)
        bank = texts("unrelated")["prompts"]
        unrelated = rng.sample(bank[_PAPER_CONTRASTS:], len(bank) - _PAPER_CONTRASTS)
        seen = self._prompt_set(prompt, self._effort.seen, unrelated, rng, close=False)
        held_out = self._prompt_set(prompt, self._effort.held_out, unrelated[::-1], rng, close=True)
        contrasts = list(map(self._shortened, contrasts))
        rough, plain = self._rough(self.scorer.lead), list[str]()
        if self._method == "paper":
            others = [*contrasts, *bank[: max(0, _PAPER_CONTRASTS - len(contrasts))]]
            paper, found = PaperSearch(rough, self.vocabulary, prompt, others, PaperSettings()), []
            for done in range(pairs):
                progress("Searching", done, pairs)
                found.append(paper.pair(rng))
            progress("Searching", pairs, pairs)
        else:
            progress("Searching", 0, self._effort.search.steps)
            others = [*seen.rivals, *contrasts, *seen.unrelated]
            objective = Objective(rough, self.vocabulary, [prompt, *seen.edits], others, secrecy)
            survey = Survey(objective, self._effort.breadth, rng)
            search = self._swap_search(objective, self._effort.search, rng)
            found = search.run(survey.pairs(pairs + _SPARE_PAIRS), pairs, partial(progress, "Searching"))
            plain = survey.plain_queries(self._effort.plain, without=[query for query, _ in found])
        if not found:
            raise InputError(f"Every query shares a word with this prompt. {WITHOUT_A_FINGERPRINT}")
        by_kind: dict[Kind, Sequence[str | None]] = {
            "own": [prompt],
            "edit": held_out.edits,
            "lookalike": [*held_out.rivals, *contrasts],
            "unrelated": [*held_out.unrelated, texts("unrelated")["generic"][0], None],
        }
        prompts = [(kind, text) for kind, each in by_kind.items() for text in each]
        panel = Panel(prompts, self.vocabulary, self.scorer, rough)
        measured, openings = panel.measure(found, plain, secrecy, progress)
        return Fingerprint(
            method=self._method,
            created=date.today(),
            model=BaseModelId(name=model.name, revision=model.revision, template_sha256=model.template_hash),
            panel=panel.kinds,
            pairs=measured,
            openings=openings,
            controls=self._controls_for(secrecy, progress),
        )

    def _rough(self, lead: str) -> Scorer:
        return Scorer(self.scorer.model, self.scorer.engine, lead, self._kernel)

    @cached_property
    def _kernel(self) -> Int8Linear | None:
        """Fitted to one text whatever the prompt, so that a row of a batch comes out as it would alone."""
        system, queries = texts("unrelated")["prompts"][0], texts("queries")["starts"][::2]
        return quantised(self.scorer.engine, self.scorer.rows([(system, query) for query in queries]))

    def _swap_search(self, objective: Objective, settings: SwapSettings, rng: Random) -> SwapSearch:
        guided = settings.guided and not self.scorer.model.embeds_by_layer
        return SwapSearch(objective, replace(settings, guided=guided), rng)

    def _controls_for(self, secrecy: Secrecy, progress: Progress) -> tuple[Pair, ...]:
        """They are found once for each lead, and serve every prompt that shares no word with them."""
        leads = texts("queries")["leads"]
        lead = next(filter(secrecy.allows_query, leads), leads[-1])
        if lead not in self._controls:
            rng, scorer, count = self._random("controls"), self._rough(lead), self._effort.controls
            prompts = rng.sample(texts("unrelated")["prompts"], _CONTROL_GUIDES + _CONTROL_PANEL)
            objective = Objective(scorer, self.vocabulary, prompts[:_CONTROL_GUIDES], (), Secrecy(""))
            # Any model would follow a hint.
            settings = replace(self._effort.search, steps=self._effort.control_steps, same_length=True)
            found = self._swap_search(objective, settings, rng).run(
                unlikely_pairs(objective, 2 * count, rng), count, partial(progress, "Making control queries")
            )
            panel = Panel(
                [("unrelated", p) for p in prompts[_CONTROL_GUIDES:]], self.vocabulary, scorer, scorer
            )
            self._controls[lead], _ = panel.measure(found, (), objective.secrecy)
        return tuple(
            pair
            for pair in self._controls[lead]
            if secrecy.allows_query(pair.query.removeprefix(lead)) and secrecy.allows_token(pair.token)
        )

    def _prompt_set(
        self, prompt: str, sizes: tuple[int, int, int], unrelated: Sequence[str], rng: Random, *, close: bool
    ) -> PromptSet:
        edits = min(sizes[0], max(1, sizes[0] * _LONG_PROMPT // len(self.scorer.start(prompt))))
        made = prompt_set(
            prompt, (edits, *sizes[1:]), unrelated, self.vocabulary.known_words, rng, close=close
        )
        return PromptSet(*([*map(self._shortened, each)] for each in vars(made).values()))

    def _shortened(self, text: str) -> str:
        """An edit may outgrow a context that the prompt itself just fits."""
        while text and len(self.scorer.start(text)) + _QUERY_ROOM > self.scorer.model.context:
            text = text[: len(text) * 19 // 20]
        return text

    def _random(self, purpose: str) -> Random:
        """One stream a purpose, so that a row of a batch comes out as it would alone."""
        return Random(None if self._seed is None else f"{self._seed} {purpose}")


def _check_model(model: ChatModel, method: Method) -> None:
    if method == "paper" and model.embeds_by_layer:
        raise InputError(
            f"The paper's method optimises embeddings, but {model.name} needs tokens in every layer; "
            "use the default method."
        )
    if model.must_think:
        raise InputError(
            f"{model.name} always thinks before it replies, and a fingerprint describes replies made "
            f"without thinking. {WITHOUT_A_FINGERPRINT}"
        )
    if model.has_channels:
        logging.getLogger(__name__).warning(
            "%s is usually served so that it thinks first, and this fingerprint can check only apps that "
            "skip that. %s",
            model.name,
            WITHOUT_A_FINGERPRINT,
        )
