import pytest

from benchmarks import big_log
from orchestrator.runner.box.log import MAX_LOG_BYTES


@pytest.mark.heavy
def test_a_gigabyte_of_log_is_scanned_in_little_memory(tmp_path):
    peaks, kept = big_log.run(tmp_path, 1024)
    assert peaks.keys() == set(big_log.ROLES.values())
    assert max(peaks.values()) < big_log.LIMIT_MB
    assert 30 < kept <= MAX_LOG_BYTES / 1e6
