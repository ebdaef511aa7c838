import pytest

from support.storm import Storm, in_order


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_job_ends_once_with_the_right_files_whatever_breaks(tmp_path):
    with Storm(tmp_path, seed=1, lease=6, copies=2, fsync="always") as storm:
        audit = storm.run(count=40, faults=13, seconds=780)
    print(audit)
    assert not audit.wrong
    assert len(audit.faults) == 10 and audit.resent
    assert audit.repeated <= audit.in_flight


def test_the_audit_allows_only_a_late_call_to_go_back():
    assert in_order([(0, False), (1, False), (1, False), (0, True), (2, False)])
    assert not in_order([(0, False), (1, False), (0, False)])
