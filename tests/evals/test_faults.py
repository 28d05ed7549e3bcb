import sys

import pytest

from evals.faults.ledger import Call, Ledger, text_of
from evals.faults.trial import run_trial
from evals.postgres import throwaway_postgres


@pytest.mark.skipif(sys.platform != "linux", reason="the harness runs only on Linux")
@pytest.mark.usefixtures("embedder")  # so that the service does not have to export it
def test_the_service_keeps_its_promises_through_one_fault_of_each_kind(postgres):
    with throwaway_postgres(postgres.programs) as doomed:
        outcome = run_trial(count=6, seed=1, postgres=doomed, tell=print)
    assert outcome.violations == []
    assert list(outcome.faults.values()) == [1] * 6
    assert outcome.audited > 0


def acknowledged(ledger, *labels, space="ann"):
    entries = ledger.writing(space, "s1", labels)
    entries[0].write.end()
    return entries


def verdicts(ledger, *labels):
    texts, read = [text_of(label, 0) for label in labels], Call()
    read.end()
    return [wrong.partition(":")[0] for wrong in ledger.check_listed("ann", texts, read)]


def test_the_ledger_names_what_is_lost_doubled_crossed_or_invented():
    ledger = Ledger()
    acknowledged(ledger, "a")
    acknowledged(ledger, "b", space="bob")
    assert verdicts(ledger, "a") == []
    assert verdicts(ledger) == ["lost"]
    assert verdicts(ledger, "a", "a") == ["doubled"]
    assert verdicts(ledger, "a", "b") == ["crossed"]
    assert verdicts(ledger, "a", "z") == ["invented"]


def test_a_write_with_no_answer_may_be_there_or_not_but_only_whole():
    ledger = Ledger()
    ledger.writing("ann", "s1", ["a", "b"])
    assert verdicts(ledger) == verdicts(ledger, "a", "b") == []
    assert verdicts(ledger, "a") == ["torn"]


@pytest.mark.parametrize("scope", [["ann"], ["ann", "s1"], ["ann", "s1", "a"]])
def test_an_erasure_binds_once_it_is_acknowledged_and_spares_later_writes(scope):
    ledger = Ledger()
    acknowledged(ledger, "a")
    erasure = ledger.erasing(*scope)
    assert verdicts(ledger) == verdicts(ledger, "a") == []
    erasure.end()
    acknowledged(ledger, "b")
    assert verdicts(ledger, "a") == ["returned", "lost"]


def test_an_edit_binds_once_it_is_acknowledged():
    ledger = Ledger()
    acknowledged(ledger, "a")[0].edits.append(edit := Call())
    assert verdicts(ledger, "a") == []
    edit.end()
    assert verdicts(ledger, "a") == ["stale"]
