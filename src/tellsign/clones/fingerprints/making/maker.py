"""Makes fingerprints on one loaded model. Needs the `local` extra."""

import logging
from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property
from itertools import count
from random import Random

from tellsign.clones.fingerprints.conclusion import WITHOUT_A_FINGERPRINT
from tellsign.clones.fingerprints.format import BaseModelId, Fingerprint, Method
from tellsign.clones.fingerprints.making.lexicon import Lexicon
from tellsign.clones.fingerprints.making.panel.assembly import Effort, Panel, prompt_panel
from tellsign.clones.fingerprints.making.panel.texts import texts
from tellsign.clones.fingerprints.making.panel.wording import Secrecy
from tellsign.clones.fingerprints.making.search.controls import Controls
from tellsign.clones.fingerprints.making.search.marks import mark_spots
from tellsign.clones.fingerprints.making.search.paper import PaperSearch, PaperSettings
from tellsign.clones.fingerprints.making.search.tabulate import tabulate
from tellsign.clones.fingerprints.making.search.trees import Spot, Surveyor
from tellsign.clones.fingerprints.making.sharing import Sharing, seeded
from tellsign.clones.fingerprints.making.vocabulary import words_of
from tellsign.clones.fingerprints.openings import Openings
from tellsign.errors import InputError
from tellsign.local.chat_model import ChatModel
from tellsign.local.engine.scorer import Scorer
from tellsign.progress import Progress, silent

_LEAST_DIFFERENCE = 0.05  # The share of first tokens that change.
_QUERY_ROOM = 128  # tokens


class Maker:
    """Without a `seed`, queries come from the system's random source and cannot be made again."""

    def __init__(
        self, scorer: Scorer, effort: Effort, seed: int | None = None, sharing: Sharing | None = None
    ) -> None:
        _check_thinking(scorer.model)
        self._scorer = scorer
        self._effort = effort
        self._seed = seed
        self._sharing = sharing or Sharing(seed)
        self.lexicon = Lexicon(scorer.model)
        self._common = self._sharing.common_queries(self.lexicon.words)

    def make(
        self,
        prompt: str,
        *,
        method: Method = "contrastive",
        contrasts: Sequence[str] = (),
        pairs: int = 5,
        progress: Progress = silent,
    ) -> Fingerprint:
        model = self._scorer.model
        if method == "paper" and model.embeds_by_layer:
            raise InputError(
                f"The paper's method optimises embeddings, but {model.name} needs tokens in every layer; "
                "use the default method."
            )
        model.check_fits(len(self._scorer.tokens(prompt, "?")) + _QUERY_ROOM)
        self._scorer.check(prompt)
        rng = seeded(self._seed, prompt)
        panel = prompt_panel(prompt, contrasts, self.lexicon.words, self._effort, rng)
        panel = [(member, self._shortened(text)) for member, text in panel]
        secrecy = Secrecy(prompt, self.lexicon.all_words)
        surveyor = Surveyor(self._scorer, self.lexicon)

        only = None
        if method == "paper":
            only = self._paper_pairs(prompt, contrasts, pairs, rng, _steps(progress, "Searching", pairs))
            spots = list(only)
        else:
            progress("Choosing queries", 0, None)
            spots = mark_spots(surveyor, panel, secrecy, self._effort, self._common, rng)
            progress("Choosing queries", 1, 1)
        step = _steps(progress, "Trying other prompts", len(panel))
        marks = tabulate(surveyor, spots, panel, secrecy, only=only, step=step)
        if method == "contrastive" and not _tells_apart(Openings(marks)):
            raise InputError(
                f"This prompt is too generic to fingerprint on {model.name}, which answers much the same "
                "under unrelated prompts."
            )
        copies: Panel = panel[:1]
        step = _steps(progress, "Making control queries", 1 + self._effort.control_prompts)
        return Fingerprint(
            method=method,
            created=date.today(),
            model=BaseModelId(name=model.name, revision=model.revision, template_sha256=model.template_hash),
            words=None if only else words_of(prompt, contrasts),
            marks=marks,
            controls=self._controls.table(copies, secrecy, step),
        )

    @cached_property
    def _controls(self) -> Controls:
        rng = seeded(self._sharing.seed, "controls")
        return Controls(Surveyor(self._scorer, self.lexicon), self._effort, rng)

    def _shortened(self, text: str | None) -> str | None:
        """An edit may outgrow a context that the prompt itself just fits."""
        while text and len(self._scorer.tokens(text, "?")) + _QUERY_ROOM > self._scorer.model.context:
            text = text[: len(text) * 19 // 20]
        return text

    def _paper_pairs(
        self, prompt: str, contrasts: Sequence[str], pairs: int, rng: Random, step: Callable[[], None]
    ) -> dict[Spot, int]:
        settings = PaperSettings()
        others = [*contrasts[::2], *texts("unrelated")["prompts"]][:10]
        search = PaperSearch(self._scorer, self.lexicon, prompt, others, settings)
        found = {}
        for _ in range(pairs):
            pair = search.pair(rng)
            found[Spot(settings.prefix + pair.query)] = pair.token
            step()
        return found


def _tells_apart(openings: Openings) -> bool:
    """Whether the prompt makes a difference to how replies start. Otherwise every app would fit it."""
    first = openings.at(1.0)[:, openings.roots]
    own, unrelated = (first[openings.table.rows(kind)] for kind in ("own", "unrelated"))
    return bool(abs(own - unrelated).sum(-1).mean() / 2 >= _LEAST_DIFFERENCE)


def _check_thinking(model: ChatModel) -> None:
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


def _steps(progress: Progress, stage: str, total: int) -> Callable[[], None]:
    """Starts a stage, and returns what to call after each of its steps."""
    progress(stage, 0, total)
    done = count(1)
    return lambda: progress(stage, next(done), total)
