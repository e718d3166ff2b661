"""Batches and scans on a real Ray cluster on loopback."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tellsign import Fingerprint, InputError, Options, TargetError, fingerprint_many, scan
from tellsign.base.cluster import connected
from tests.clones.promprint.stored import PROMPT, UNRELATED
from tests.local.tiny import save, tiny_model
from tests.ray_head import free_port, ray_head

PROMPTS = [PROMPT, UNRELATED, " ", f"{UNRELATED} Be brief."]
CHEAP = Options(method="paper", pairs=1, quick=True, seed=0, device="cpu")


@pytest.fixture(scope="module")
def head():
    with ray_head(cpus=4, gpus=1) as started:
        yield started


def busy_actors(pid):
    """The worker processes below `pid` that are in the middle of a job."""
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            if b"_Actor.do" in Path(f"/proc/{child}/cmdline").read_bytes():
                yield int(child)
            yield from busy_actors(child)


def killer(pid, stage_to_watch):
    """A progress callback that kills one busy worker, and the list of those it killed."""
    killed = []

    def progress(stage, done, total):
        if stage == stage_to_watch and done and not killed:
            killed.extend(list(busy_actors(pid))[:1])
            for victim in killed:
                os.kill(victim, signal.SIGKILL)

    return progress, killed


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(save(tiny_model(), tmp_path_factory.mktemp("tiny")))


def test_a_batch_is_the_same_as_in_one_process_though_a_worker_is_killed(head, tiny, tmp_path):
    address, pid, folder = head
    progress, killed = killer(pid, "Prompts")
    spread = fingerprint_many(PROMPTS, tiny, tmp_path / "ray", CHEAP, ray=address, progress=progress)
    alone = fingerprint_many(PROMPTS, tiny, tmp_path / "alone", CHEAP)
    assert killed
    assert [row.status for row in spread.rows] == ["made", "made", "failed", "made"], spread
    assert sorted(os.listdir(tmp_path / "ray")) == sorted(os.listdir(tmp_path / "alone"))  # noqa: PTH208
    for rows in zip(spread.rows, alone.rows, strict=True):
        if rows[0].path:
            first, second = (Fingerprint.load(row.path) for row in rows)
            for one, other in zip(first.pairs + first.controls, second.pairs + second.controls, strict=True):
                assert (one.query, one.token) == (other.query, other.token)
                assert one.chances == pytest.approx(other.chances, rel=0.06)  # one step of rounding
    logs = b"".join(path.read_bytes() for path in folder.glob("session_2*/logs/**/*") if path.is_file())
    assert logs
    assert PROMPTS[0][:40].encode() not in logs


def test_a_model_that_workers_cannot_load_is_one_error(head, tmp_path):
    with pytest.raises(InputError, match="Cannot load"):
        fingerprint_many(PROMPTS[:1], str(tmp_path / "no" / "model"), tmp_path, CHEAP, ray=head[0])


def test_a_scan_is_the_same_as_in_one_process_though_a_worker_is_killed(head, tmp_path):
    recorded = (Path(__file__).parents[1] / "data" / "smollm-test.jsonl").read_text().splitlines()
    replies, rng = [json.loads(line)["response"] for line in recorded], random.Random(0)
    rows = [
        {
            "app": f"app {rng.randrange(100)}",
            "response": rng.choice(replies),
            "time": 1.7e9 + rng.random() * 1e6,
        }
        for _ in range(2400)
    ]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "policy.toml").write_text('forbid = "smollm"')
    progress, killed = killer(head[1], "Judging apps")
    spread = scan(tmp_path / "log.jsonl", policy=tmp_path / "policy.toml", ray=head[0], progress=progress)
    assert killed
    assert len(spread.apps) == 100
    assert spread == scan(tmp_path / "log.jsonl", policy=tmp_path / "policy.toml")


def test_work_that_kills_every_worker_fails_alone(head):
    def start():
        return lambda job: os._exit(1) if job == "poison" else job.upper()

    with connected(head[0]) as cluster:
        results = dict(cluster.run(start, enumerate(["a", "poison", "b"]), cpus=4))
    assert isinstance(results.pop(1), TargetError)
    assert results == {0: "A", 2: "B"}


def test_gpus_are_used_where_the_cluster_has_them(head):
    def start():
        import ray

        return lambda _: len(ray.get_gpu_ids())

    with connected(head[0]) as cluster:
        assert list(cluster.run(start, [(0, None)], use_gpus=True)) == [(0, 1)]
        assert list(cluster.run(start, [(0, None)])) == [(0, 0)]


@pytest.mark.parametrize(
    ("address", "status"), [(f"127.0.0.1:{free_port()}", 3), ("somewhere", 2)], ids=["dead", "bad"]
)
def test_a_wrong_address_is_one_sentence(command, tmp_path, address, status):
    (tmp_path / "log.jsonl").write_text('{"response": "Hello there."}\n')
    done = command("scan", tmp_path / "log.jsonl", "--ray", address)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, 1)
    assert "Ray cluster" in done.stderr


def test_another_version_of_ray_is_a_named_failure(head, monkeypatch):
    monkeypatch.setattr("ray.__version__", "2.0.0")
    with (
        pytest.raises(TargetError, match=r"Cannot use the Ray cluster.*Version mismatch"),
        connected(head[0]),
    ):
        pass


def test_the_working_folder_is_not_uploaded_under_uv_run(head, tmp_path):
    """Ray knows `uv run` by the command line of a parent process, which a shell takes on here."""
    (tmp_path / "driver.py").write_text(f"""import ray
from tellsign.base.cluster import connected
with connected({head[0]!r}):
    uploaded = ray.get_runtime_context().runtime_env.working_dir()
print(repr(uploaded))""")
    (tmp_path / "run").write_text(f"'{sys.executable}' driver.py\nexit $?\n")
    done = subprocess.run(["uv", "run"], executable="/bin/sh", cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "''\n"), done.stderr
