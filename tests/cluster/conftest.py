import pytest
from cluster.driver import Command


@pytest.fixture(autouse=True)
def _leave_no_command_running():
    yield
    while Command.running:
        Command.running.pop().end()
