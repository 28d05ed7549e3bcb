import sys

import pytest

from evals.faults.expectations import Expectations, Interval, text_of
from evals.faults.run import run_faults
from evals.postgres import throwaway_postgres


@pytest.mark.skipif(sys.platform != "linux", reason="the harness runs only on Linux")
@pytest.mark.usefixtures("embedder")  # so that the service does not have to export it
def test_the_service_keeps_its_promises_through_one_fault_of_each_kind(postgres):
    with throwaway_postgres(postgres.programs) as doomed:
        outcome = run_faults(count=6, seed=1, postgres=doomed, tell=print)
    assert outcome.violations == []
    assert list(outcome.faults.values()) == [1] * 6
    assert outcome.audited > 0


def acknowledged(expected, *labels, space="ann"):
    entries = expected.begin_write(space, "s1", labels)
    entries[0].write.end()
    return entries


def verdicts(expected, *labels):
    texts, read = [text_of(label, 0) for label in labels], Interval()
    read.end()
    return [wrong.partition(":")[0] for wrong in expected.check_listed("ann", texts, read)]


def test_the_check_names_what_is_lost_doubled_crossed_or_invented():
    expected = Expectations()
    acknowledged(expected, "a")
    acknowledged(expected, "b", space="bob")
    assert verdicts(expected, "a") == []
    assert verdicts(expected) == ["lost"]
    assert verdicts(expected, "a", "a") == ["doubled"]
    assert verdicts(expected, "a", "b") == ["crossed"]
    assert verdicts(expected, "a", "z") == ["invented"]


def test_a_write_with_no_answer_may_be_there_or_not_but_only_whole():
    expected = Expectations()
    expected.begin_write("ann", "s1", ["a", "b"])
    assert verdicts(expected) == verdicts(expected, "a", "b") == []
    assert verdicts(expected, "a") == ["torn"]


@pytest.mark.parametrize("scope", [["ann"], ["ann", "s1"], ["ann", "s1", "a"]])
def test_an_erasure_binds_once_it_is_acknowledged_and_spares_later_writes(scope):
    expected = Expectations()
    acknowledged(expected, "a")
    erasure = expected.begin_erasure(*scope)
    assert verdicts(expected) == verdicts(expected, "a") == []
    erasure.end()
    acknowledged(expected, "b")
    assert verdicts(expected, "a") == ["returned", "lost"]


def test_an_edit_binds_once_it_is_acknowledged():
    expected = Expectations()
    acknowledged(expected, "a")[0].edits.append(edit := Interval())
    assert verdicts(expected, "a") == []
    edit.end()
    assert verdicts(expected, "a") == ["stale"]
