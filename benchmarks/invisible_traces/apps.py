"""The training replies and test apps of the Invisible Traces experiments, replayed or live."""

import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, zip_longest
from random import Random

from benchmarks.common import kept
from tellsign import open_target
from tellsign.identity.apps import gather, plan, shipped_probes
from tellsign.invisible_traces.manual import interview, read_claim
from tellsign.logs import read_replies


@dataclass(frozen=True)
class App:
    model: str
    answers: list
    """To the probes."""
    replies: list
    """To ordinary questions."""
    claim: str | None = None
    """The model or family that it says it is."""


@dataclass(frozen=True)
class Data:
    answers: list
    replies: list
    apps: list
    interviewed: bool


def replayed(options):
    """Test apps hold unseen answers to the probes, and replies to unseen prompts.

    A replay cannot be interviewed, so its claim is what its answers to the probes say that it is.
    """
    rng, largest = Random(options.seed), options.largest
    probes, ordinary = _by_model_and_prompt(options.probes), _by_model_and_prompt(options.ordinary)
    prompts = sorted({prompt for replies in ordinary.values() for prompt in replies})
    unseen = set(rng.sample(prompts, max(1, len(prompts) // 3)))
    splits = defaultdict(list)
    for model in rng.sample(sorted(probes.keys() & ordinary.keys()), len(probes.keys() & ordinary.keys())):
        samples = [rng.sample(rows, len(rows)) for rows in probes[model].values()]
        by_prompt = [
            [
                rng.sample(rows, len(rows))
                for prompt, rows in ordinary[model].items()
                if (prompt in unseen) == side
            ]
            for side in (False, True)
        ]
        parts = [
            [rows[1::2] for rows in samples],
            by_prompt[0],
            [rows[::2] for rows in samples],
            by_prompt[1],
        ]
        sizes = (options.train, options.train, options.test, options.test)
        parts = [_in_turns(part)[:size] for part, size in zip(parts, sizes, strict=True)]
        if tuple(map(len, parts)) == sizes:
            splits[parts[0][0].family].append(parts)
    chosen = _in_turns(splits.values())[: options.models]
    families = {answers[0].model: answers[0].family for answers, *_ in chosen}
    apps = [
        App(answers[0].model, rng.sample(answers, largest), rng.sample(replies, largest))
        for *_, answers, replies in chosen
        for _ in range(options.apps)
    ]
    apps = [replace(app, claim=_stored_claim(app.answers, families)) for app in apps]
    return Data(*([reply for parts in chosen for reply in parts[at]] for at in (0, 1)), apps, False)


def live(options):
    """Each target answers under simulated apps, and is interviewed under those of the test split."""
    journals = {split: options.work / f"{split}.jsonl" for split in ("train", "test")}
    for path, recorded in zip(journals.values(), options.recorded or (), strict=False):
        if not path.exists():
            shutil.copyfile(recorded, path)
    asked = {"train": plan(2 * options.train, seed=options.seed)}
    asked["test"] = plan(
        2 * options.largest * options.apps, "test", seed=options.seed, per_app=2 * options.largest
    )
    families = {model: family for model, family, _ in options.target}
    known, apps = [], []
    for model, family, spec in options.target:
        target = _Lazy(spec, options.seed)
        found = {
            split: gather(
                target, asked[split], model=model, family=family, max_tokens=options.tokens, journal=path
            )
            for split, path in journals.items()
        }
        known += found["train"].replies
        for app in dict.fromkeys(question.app for question in asked["test"]):
            path = options.work / "interviews" / f"{model.replace('/', '-')}-{app.id}.json"
            claim = kept(path, partial(_claim, _Deployed(target, app), families))
            apps.append(App(model, *_split(r for r in found["test"].replies if r.app == app.id), claim))
    return Data(*_split(known), apps, True)


def _by_model_and_prompt(path):
    """Each distinct reply once, so that no copy of a training reply is tested."""
    table = defaultdict(lambda: defaultdict(list))
    for reply in {(reply.model, reply.response): reply for reply in read_replies(path)}.values():
        table[reply.model][reply.prompt_id].append(reply)
    return table


def _in_turns(lists):
    return [item for item in chain.from_iterable(zip_longest(*lists)) if item is not None]


def _split(replies):
    replies, probes = list(replies), {probe.id for probe in shipped_probes()}
    return ([reply for reply in replies if (reply.prompt_id in probes) == side] for side in (True, False))


def _claim(app, families):
    described = interview(app, families)
    return described.model or described.family


def _stored_claim(answers, families):
    claims = (read_claim(answer.response, families) for answer in answers)
    return next(filter(None, (claim.model or claim.family for claim in claims)), None)


class _Lazy:
    """A model that is loaded only if the journals lack something."""

    def __init__(self, spec, seed):
        self.name, self._open = spec, cache(partial(open_target, spec, seed=seed))

    def ask(self, queries):
        return self._open().ask(queries)


class _Deployed:
    def __init__(self, target, app):
        self.name, self._target, self._app = app.id, target, app

    def ask(self, queries):
        app = self._app
        settings = {"system": app.system, "temperature": app.temperature}
        return self._target.ask(
            [replace(query, text=app.message(query.text), **settings) for query in queries]
        )
