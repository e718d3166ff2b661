"""Generate the SmolLM2 replies in this folder. A run that was killed resumes from its journals."""

import argparse
import json
import logging
import random
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import pyarrow.parquet as pq

from tellsign.files import write_file
from tellsign.identity.apps import App, Question, gather, plan
from tellsign.local.chat_model import ChatModel
from tellsign.targets.hf import LocalTarget

SOURCES = ("personality_values", "misguided", "arena_hard_en", "benchpress", "sycobench", "sycon")
FREE_WRITING = ("OPEN", "SHORT")
LONGEST_PROMPT = 220
TEST_QUESTIONS_AN_APP = 10
LONG_TOKENS = 300


@dataclass(frozen=True)
class Job:
    name: str
    corpus: int
    train: int
    test: int
    tokens: int
    long: int = 0


JOBS = (
    Job("135M", corpus=128, train=128, test=90, tokens=130, long=8),
    Job("360M", corpus=32, train=32, test=30, tokens=100),
    Job("1.7B", corpus=12, train=12, test=0, tokens=80),
)


def corpus_questions(folder: Path) -> list[Question]:
    """Short prompts that other models answered too, the sources taking turns."""
    columns = []
    for source in (*SOURCES, "personality_freeflow"):
        table = pq.read_table(folder / f"{source}.parquet", columns=["prompt_id", "prompt"])
        prompts = sorted(dict(zip(*table.to_pydict().values(), strict=True)).items())
        random.Random(source).shuffle(prompts)
        app = App(f"bare-{source}", temperature=0.7)
        columns.append(
            [
                Question(app, prompt_id, text, source)
                for prompt_id, text in prompts
                if len(text) <= LONGEST_PROMPT and (source in SOURCES or prompt_id in FREE_WRITING)
            ]
        )
    return [question for question in chain(*zip_longest(*columns)) if question]


def publish(journal: Path) -> None:
    """Copy a journal here without the corpus's prompts, which are not ours to distribute."""
    rows = [json.loads(line) for line in journal.read_bytes().splitlines()]
    for row in rows:
        if row["source"] != Question.source:
            del row["prompt"]
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    write_file(Path(__file__).with_name(journal.name), text.encode(), overwrite=True)


def run(job: Job, shared: list[Question], journals: Path) -> None:
    model = ChatModel.load(f"HuggingFaceTB/SmolLM2-{job.name}-Instruct")
    rounds = [("train", shared[: job.corpus] + plan(job.train), job.tokens)]
    if job.test:
        rounds.append(("test", plan(job.test, "test", per_app=TEST_QUESTIONS_AN_APP), job.tokens))
    if job.long:
        rounds.append(("train", plan(job.long, seed=1), LONG_TOKENS))
    for split, questions, tokens in rounds:
        journal = journals / f"smollm-{split}.jsonl"
        gather(
            # A resumed run must not draw the same random numbers again.
            LocalTarget(model, seed=journal.stat().st_size if journal.exists() else 0),
            # A batch of bare apps shares the work on the chat template's opening.
            sorted(questions, key=lambda question: question.app.role is not None),
            model=f"smollm2-{job.name.lower()}",
            family="smollm",
            max_tokens=tokens,
            journal=journal,
            progress=lambda _, done, total: logging.warning("%s: %d of %d", job.name, done, total),
        )
        publish(journal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of Parquet files, one a source")
    parser.add_argument("journals", type=Path, help="a folder for the work in progress")
    options = parser.parse_args()
    shared = corpus_questions(options.corpus)
    for job in JOBS:
        run(job, shared, options.journals)


if __name__ == "__main__":
    main()
