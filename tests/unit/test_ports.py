import socket
import subprocess
import sys

import pytest

from rolecall.errors import Unreachable
from rolecall_manager.cluster import ports
from rolecall_manager.cluster.ports import ReservedPorts

HOLDER = """
from rolecall_manager.cluster.ports import ReservedPorts
with ReservedPorts() as reserved:
    print(reserved.reserve(), flush=True)
    input()
"""


@pytest.fixture
def reserved():
    with ReservedPorts() as reserved:
        yield reserved


def test_a_port_is_held_against_other_processes_until_its_holder_dies(reserved):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as holder:
        port = int(holder.stdout.readline())
        assert reserved.reserve(port) != port
        holder.kill()
    assert reserved.reserve(port) == port


def test_a_server_can_use_its_port_which_stays_reserved_while_it_restarts(reserved):
    port = reserved.reserve()
    for _ in range(2):
        socket.create_server(("127.0.0.1", port)).close()
        assert reserved.reserve(port) != port


def test_a_port_that_a_program_listens_on_is_passed_over_and_not_held(reserved):
    with ReservedPorts() as earlier:
        port = earlier.reserve()
        listener = socket.create_server(("127.0.0.1", port))
    with listener:
        assert reserved.reserve(port) != port
    assert reserved.reserve(port) == port


@pytest.mark.parametrize("saved", [0, -1, 70_000])
def test_a_saved_number_that_is_no_port_is_replaced(reserved, saved):
    assert reserved.reserve(saved) in ports.PORTS


def test_running_out_of_ports_is_explained(reserved, monkeypatch):
    port = reserved.reserve()
    monkeypatch.setattr(ports, "PORTS", range(port, port + 1))
    with pytest.raises(Unreachable, match=f"No free port .* from {port} to {port}"):
        reserved.reserve()
