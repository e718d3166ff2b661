"""What a collection has paid for is never paid again."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tellsign.base.errors import InputError
from tellsign.identity.apps import collect
from tellsign.logs import read_replies
from tellsign.targets import open_target

LABEL = {"model": "parrot-1", "family": "parrot"}


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "replies.jsonl"


def app(heard, reply="Déjà vu"):
    return open_target(lambda message: heard.append(message) or reply)


def test_a_killed_run_loses_no_reply(journal):
    code = f"""import itertools, os
from tellsign.identity.apps import collect
from tellsign.targets import open_target
calls = itertools.count()
target = open_target(lambda _: "Paid" if next(calls) < 5 else os._exit(9))
collect(target, **{LABEL}, replies=8, journal={str(journal)!r})"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    found = collect(app([]), **LABEL, replies=8, journal=journal)
    assert [reply.response for reply in found.replies] == ["Paid"] * 5 + ["Déjà vu"] * 3
    assert (found.usage.requests, found.usage.replayed) == (3, 5)


def test_two_runs_at_once_pay_once(journal):
    heard, together = [], threading.Barrier(2, timeout=60)

    def run(_):
        together.wait()
        return collect(app(heard), **LABEL, replies=40, journal=journal)

    with ThreadPoolExecutor(2) as runs:
        one, other = runs.map(run, range(2))
    assert one == other
    assert len(heard) == len(one.replies) == len(journal.read_text().splitlines()) == 40


def test_an_empty_reply_is_paid_once_and_is_no_training_text(journal):
    heard = []
    collect(app(heard, ""), **LABEL, replies=3, journal=journal)
    found = collect(app(heard), **LABEL, replies=5, journal=journal)
    assert (len(heard), found.skipped) == (5, {"the reply was empty": 3})
    assert [reply.response for reply in read_replies(journal)] == ["Déjà vu"] * 2


@pytest.mark.parametrize(("lost", "again"), [(1, 0), (2, 1), (-3, 1)])
def test_a_torn_last_row_is_mended(journal, lost, again):
    collect(app([]), **LABEL, replies=3, journal=journal)
    *whole, last = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join([*whole, last[:-lost]]))
    assert collect(app([]), **LABEL, replies=4, journal=journal).usage.requests == 1 + again
    assert len(list(read_replies(journal))) == 4


def test_a_journal_of_the_released_version_resumes(journal):
    released = (Path(__file__).parent / "samples" / "journal-1.jsonl").read_bytes()
    journal.write_bytes(released)
    found = collect(app([], "New"), **LABEL, replies=4, journal=journal)
    assert [reply.response for reply in found.replies] == ["Déjà vu"] * 3 + ["New"]
    assert (found.usage.replayed, journal.read_bytes().startswith(released)) == (3, True)


def test_a_newer_journal_is_refused(journal):
    journal.write_text('{"response": "Hello", "version": 3}\n')
    with pytest.raises(InputError, match="newer Tellsign"):
        collect(app([]), **LABEL, journal=journal)
