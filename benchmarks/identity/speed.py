"""Replies scored a second of CPU time, beside scikit-learn's word 1-2-gram TF-IDF with the same classes."""

import argparse
import time

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

from tellsign.identity import Evidence, Reference
from tellsign.logs.reader import each_reply


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="+")
    parser.add_argument("--replies", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    reference = Reference.load()
    english = [reply for reply in each_reply(options.corpus) if reply.lang in ("en", None)]
    replies = [english[row] for row in np.random.default_rng(0).permutation(len(english))[: options.replies]]
    texts = [reply.response for reply in replies]

    # Only the baseline's speed matters: one pass gives it weights of the right shape, laid out to be quick.
    classes = len(reference.spaces[0].centroids.models)
    baseline = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=3), SGDClassifier(max_iter=1, tol=None)
    )
    baseline.fit(texts, np.arange(len(texts)) % classes)
    baseline[-1].coef_ = np.asfortranarray(baseline[-1].coef_)

    def verdict():
        evidence = Evidence(reference)
        evidence.add(reference.read(replies))
        evidence.result()

    works = {
        "scikit-learn, a score a reply and class": lambda: baseline.decision_function(texts),
        "Tellsign, one verdict on all replies": verdict,
    }
    times = np.array([[seconds(work) for work in works.values()] for _ in range(options.repeats + 1)])[1:]
    print(
        f"{len(texts)} replies of {np.mean([len(text) for text in texts]):.0f} characters, {classes} classes"
    )
    for name, own in zip(works, times.T, strict=True):
        ratios = times[:, 0] / own
        rate = len(texts) / np.median(own)
        print(f"{name}: {rate:,.0f}/s, {np.median(ratios):.1f} times ({min(ratios):.1f}-{max(ratios):.1f})")


if __name__ == "__main__":
    main()
