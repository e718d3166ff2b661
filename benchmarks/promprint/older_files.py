"""Checks really sampled apps against fingerprints that an earlier release made.

    python -m benchmarks.promprint.older_files FOLDER

FOLDER holds that release's files for every second of the owners 11 to 22 of report.toml, in their order.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.common import table
from benchmarks.promprint.collect import owners
from tellsign import Fingerprint, verify
from tellsign.clones.promprint.vocabulary import Vocabulary
from tellsign.local.chat_model import ChatModel
from tellsign.local.scorer import Scorer


class SampledApp:
    """Samples a reply only for as long as it follows the opening that its pair expects."""

    def __init__(self, scorer, texts, fingerprint, system, temperature):
        self._openings = {pair.query: pair.token.strip() for pair in fingerprint.pairs}
        self._scorer, self._texts, self._system, self._heat = scorer, texts, system, max(temperature, 1e-4)
        self._logits = {}

    def __call__(self, query):
        opening, reply, text = self._openings.get(query, ""), (), ""
        while len(text) < len(opening) and opening.startswith(text) and len(reply) < 8:
            if (query, reply) not in self._logits:
                start, whole = self._scorer.start(self._system), self._scorer.tokens(self._system, query)
                self._logits[query, reply] = self._scorer.engine.logits(
                    [(start, whole[len(start) :] + reply)]
                )[0]
            reply += (int((self._logits[query, reply] / self._heat).softmax(-1).multinomial(1)),)
            text = (text + self._texts[reply[-1]]).lstrip()
        return text or "…"


def main(folder):
    files = [Fingerprint.load(path) for path in sorted(Path(folder).glob("*.json"))]
    scorer, verdicts = Scorer(ChatModel.load(files[0].model.name)), defaultdict(Counter)
    texts = Vocabulary(scorer.model).texts
    for fingerprint, (prompt, rivals) in zip(files, owners(None, "report")[10:22:2], strict=True):
        apps = [("Exact copy", prompt, heat) for heat in (0, 0.7, 1)]
        apps += [("Same job", rival, (0.7, 0, 1)[at % 3]) for at, rival in enumerate(rivals)]
        for kind, *app in apps:
            verdicts[kind][verify(fingerprint, SampledApp(scorer, texts, fingerprint, *app)).verdict] += 1
        print(dict(verdicts), file=sys.stderr)
    table(["Suspect", "Checks", "`clone`"], [(kind, n.total(), n["clone"]) for kind, n in verdicts.items()])


if __name__ == "__main__":
    main(*sys.argv[1:])
