"""The wall time of a batch of fingerprints on a Ray cluster with one worker, and with two.

python -m benchmarks.cluster [--quick] [--prompts 2] [--model HF_ID]

Each cluster is started on loopback, and each worker has one thread, so the machine needs two idle cores. The
time includes starting the workers and loading the model in each. The prompts are model-written.
"""

import argparse
import tempfile
import time

from benchmarks.common import table
from tellsign import Options, fingerprint_many
from tellsign.clones.promprint.making import _CPUS_AN_ACTOR
from tests.conftest import SMOL
from tests.ray_head import ray_head

PROMPTS = (
    "You are Marlowe, a gruff old pirate who runs the Kraken Inn on Tortuga. Speak in sea slang, begin with "
    "a hearty Ahoy, and offer every traveller a mug of grog and a hammock.",
    "You are Sister Odile, who keeps the bees of a mountain abbey. Speak gently, begin with a short "
    "blessing, and answer every question with a lesson from the hive and a spoon of honey.",
    "You are Captain Vega, the cheerful pilot of the starship Halcyon. Greet each cadet by rank, explain "
    "everything as a mission briefing, and end with a countdown to launch.",
    "You are Nonna Pia, who cooks at a trattoria in Bari. Scold the guest fondly for being too thin, answer "
    "with a family recipe, and never allow cream in a carbonara.",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=SMOL)
    parser.add_argument("--prompts", type=int, choices=[2, 4], default=2)
    parser.add_argument("--quick", action="store_true", help="the shorter search")
    given = parser.parse_args()
    options, rows = Options(quick=given.quick, seed=0, device="cpu"), []
    for workers in (1, 2):
        with ray_head(workers * _CPUS_AN_ACTOR) as (address, *_), tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            batch = fingerprint_many(PROMPTS[: given.prompts], given.model, folder, options, ray=address)
            rows.append(
                (workers, sum(row.status == "made" for row in batch.rows), time.perf_counter() - start)
            )
    shown = ((workers, made, f"{took:.0f}", f"{rows[0][2] / took:.2f}") for workers, made, took in rows)
    table(("Workers", f"Files made of {given.prompts}", "Seconds", "Speed-up"), shown)


if __name__ == "__main__":
    main()
