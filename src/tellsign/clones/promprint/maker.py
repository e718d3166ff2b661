"""Makes fingerprints on one loaded model. Needs the `local` extra."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from random import Random

import torch

from tellsign.base.errors import InputError
from tellsign.base.progress import Progress, silent
from tellsign.clones.promprint.contrasts import PromptSet, prompt_set, texts
from tellsign.clones.promprint.fingerprint import BaseModelId, Fingerprint, Kind, Method, Pair
from tellsign.clones.promprint.hits import WITHOUT_A_FINGERPRINT, without_weak_pairs
from tellsign.clones.promprint.packing import TEMPERATURES, pack
from tellsign.clones.promprint.paper import PaperSearch, PaperSettings
from tellsign.clones.promprint.swaps import SwapSearch, SwapSettings
from tellsign.clones.promprint.vocabulary import Vocabulary
from tellsign.clones.promprint.wording import Secrecy
from tellsign.local.chat_model import ChatModel
from tellsign.local.scorer import Scorer

_QUERY_ROOM = 128
"""Tokens of the context."""
_LONG_PROMPT = 1000
"""Tokens. Each edit of such a prompt costs as much as many queries, so fewer are made."""
_PAPER_CONTRASTS = 10
_CONTROL_GUIDES, _CONTROL_PANEL = 2, 6


@dataclass(frozen=True)
class Effort:
    """How much work a fingerprint gets."""

    search: SwapSettings = SwapSettings()  # noqa: RUF009 (It is frozen.)
    seen: tuple[int, int, int] = (3, 7, 2)
    """The edits, look-alikes and unrelated prompts of the search."""
    held_out: tuple[int, int, int] = (5, 21, 10)
    """Those that only measure its pairs."""
    controls: int = 5
    control_steps: int = 15


NORMAL = Effort()
QUICK = Effort(SwapSettings(steps=3), (1, 4, 0), (3, 10, 4), 4, 7)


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
        self._controls: dict[str, list[Pair]] = {}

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
        seen = self._prompt_set(prompt, self._effort.seen, unrelated, rng)
        held_out = self._prompt_set(prompt, self._effort.held_out, unrelated[::-1], rng)
        contrasts = list(map(self._shortened, contrasts))
        if self._method == "paper":
            others = [*contrasts, *bank[: max(0, _PAPER_CONTRASTS - len(contrasts))]]
            paper, found = PaperSearch(self.scorer, self.vocabulary, prompt, others, PaperSettings()), []
            for done in range(pairs):
                progress("Searching", done, pairs)
                found.append(paper.pair(rng))
            progress("Searching", pairs, pairs)
        else:
            others = [*seen.rivals, *contrasts, *seen.unrelated]
            search = self._swap_search(self.scorer, [prompt, *seen.edits], others, secrecy, rng)
            progress("Searching", 0, self._effort.search.steps)
            tracks = search.choose(texts("queries")["starts"], pairs)
            found = search.run(tracks, pairs, self._effort.search.steps, partial(progress, "Searching"))
        if not found:
            raise InputError(f"Every query shares a word with this prompt. {WITHOUT_A_FINGERPRINT}")
        panel: dict[Kind, Sequence[str | None]] = {
            "own": [prompt],
            "edit": held_out.edits,
            "lookalike": [*held_out.rivals, *contrasts],
            "unrelated": [*held_out.unrelated, texts("unrelated")["generic"][0], None],
        }
        return Fingerprint(
            method=self._method,
            created=date.today(),
            model=BaseModelId(name=model.name, revision=model.revision, template_sha256=model.template_hash),
            panel=tuple(kind for kind, prompts in panel.items() for _ in prompts),
            pairs=tuple(self._measure(self.scorer, found, panel, progress)),
            controls=self._controls_for(secrecy, progress),
        )

    def _swap_search(
        self, scorer: Scorer, copies: Sequence[str], contrasts: Sequence[str], secrecy: Secrecy, rng: Random
    ) -> SwapSearch:
        settings = self._effort.search
        settings = replace(settings, guided=settings.guided and not scorer.model.embeds_by_layer)
        return SwapSearch(scorer, self.vocabulary, copies, contrasts, secrecy, settings, rng)

    def _controls_for(self, secrecy: Secrecy, progress: Progress) -> tuple[Pair, ...]:
        """They are found once for each lead, and serve every prompt that shares no word with them."""
        leads = texts("queries")["leads"]
        lead = next(filter(secrecy.allows_query, leads), leads[-1])
        if lead not in self._controls:
            rng, scorer = self._random("controls"), Scorer(self.scorer.model, self.scorer.engine, lead)
            prompts = rng.sample(texts("unrelated")["prompts"], _CONTROL_GUIDES + _CONTROL_PANEL)
            search = self._swap_search(scorer, prompts[:_CONTROL_GUIDES], (), Secrecy(""), rng)
            tracks = search.choose_unlikely(2 * self._effort.controls)
            found = search.run(
                tracks,
                self._effort.controls,
                self._effort.control_steps,
                partial(progress, "Making control queries"),
            )
            self._controls[lead] = self._measure(
                scorer, found, {"unrelated": prompts[_CONTROL_GUIDES:]}, silent
            )
        return tuple(
            pair
            for pair in self._controls[lead]
            if secrecy.allows_query(pair.query.removeprefix(lead)) and secrecy.allows_token(pair.token)
        )

    def _measure(
        self,
        scorer: Scorer,
        found: Sequence[tuple[str, int]],
        panel: dict[Kind, Sequence[str | None]],
        progress: Progress,
    ) -> list[Pair]:
        """The chance of each pair's hit, at each temperature and under each prompt of the panel."""
        if not found:
            return []
        prompts, by_prompt, exact = [text for each in panel.values() for text in each], [], list[float]()
        tokens = torch.tensor([[token] for _, token in found], device=scorer.model.network.device)
        for system in prompts:
            logits = scorer.logits([(system, query) for query, _ in found])
            exact = exact or logits.softmax(-1).gather(1, tokens)[:, 0].tolist()  # Under the first prompt.
            by_heat = [self.vocabulary.hit_chances((logits / t).softmax(-1), tokens) for t in TEMPERATURES]
            by_prompt.append(torch.cat(by_heat, 1))
            progress("Trying other prompts", len(by_prompt), len(prompts))
        chances = torch.stack(by_prompt, -1).cpu().double().numpy()
        others = [kind not in ("own", "edit") for kind, each in panel.items() for _ in each]
        return [
            Pair(
                query=scorer.lead + query,
                token=self.vocabulary.texts[token],
                probability=round(own, 4),
                others=round(float(table[-1, others].mean()), 4),
                surprise=pack(table),
            )
            for (query, token), own, table in zip(found, exact, chances, strict=True)
        ]

    def _prompt_set(
        self, prompt: str, sizes: tuple[int, int, int], unrelated: Sequence[str], rng: Random
    ) -> PromptSet:
        edits = min(sizes[0], max(1, sizes[0] * _LONG_PROMPT // len(self.scorer.start(prompt))))
        made = prompt_set(prompt, (edits, *sizes[1:]), unrelated, self.vocabulary.known_words, rng)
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
