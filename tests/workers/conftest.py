import time

import psutil
import pytest


@pytest.fixture
def wait_until():
    """Poll a condition, and fail if it is still false after 60 s."""

    def poll_condition(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return poll_condition


@pytest.fixture
def has_exited():
    """Return whether a process exits within `timeout` seconds."""

    def poll_process(pid, timeout=30):
        deadline = time.monotonic() + timeout
        try:
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.05)
        except psutil.NoSuchProcess:
            pass
        return True

    return poll_process
