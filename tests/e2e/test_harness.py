"""The harness ends the processes that it started, and no others."""

import sys
from dataclasses import replace

import pytest

from harness.process import Process


@pytest.fixture
def sleeper(tmp_path):
    command = [sys.executable, "-c", "import time; time.sleep(600)"]
    process = Process.spawn(command, tmp_path, {}, tmp_path / "log")
    yield process
    process.stop()


def test_a_started_process_can_be_stopped(sleeper):
    assert sleeper.is_running()

    sleeper.stop()

    assert not sleeper.is_running()


def test_a_later_holder_of_a_recorded_id_is_left_alone(sleeper):
    stale_record = replace(sleeper, started="before the last reboot")

    stale_record.stop()

    assert sleeper.is_running()
