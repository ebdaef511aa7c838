"""A command reaches the test's listeners only with network, and its Unix sockets never."""

import os
import select
import socket

import pytest

from support.cluster import eventually


def heard(listener):
    return bool(select.select([listener], [], [], 0)[0])


def call(job, listener, **options):
    code = f"""
import socket
client = socket.socket({listener.family.value}, {listener.type.value})
client.connect({listener.getsockname()!r})
client.send(b"hello")
"""
    return job.python(code, **options)


def listening(family, kind, address):
    listener = socket.socket(family, kind)
    listener.bind(address)
    if kind == socket.SOCK_STREAM:
        listener.listen()
    return listener


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_the_network_is_there_only_when_asked_for(job, kind):
    with listening(socket.AF_INET, kind, ("127.0.0.1", 0)) as listener:
        call(job, listener)
        assert not heard(listener)
        assert call(job, listener, network=True).status == 0
        eventually(lambda: heard(listener))


@pytest.mark.parametrize("network", [False, True])
def test_the_users_unix_sockets_are_out_of_reach(job, machine, network):
    path = machine.home / f"agent-{network}"
    with listening(socket.AF_UNIX, socket.SOCK_STREAM, str(path)) as listener:
        machine.own(path)
        assert call(job, listener, network=network).status == 1
        assert not heard(listener)


def test_abstract_sockets_are_out_of_reach(job, machine):
    with listening(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{machine.folder}-{os.getpid()}") as listener:
        assert call(job, listener).status == 1
        assert not heard(listener)


def test_a_socket_pair_cannot_be_turned_on_another_address(job, machine):
    path = machine.home / "log"
    with listening(socket.AF_UNIX, socket.SOCK_DGRAM, str(path)) as listener:
        machine.own(path)
        pair = "socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)"
        assert job.python(f"import socket; {pair}[0].sendto(b'x', {str(path)!r})").status == 1
        assert not heard(listener)


def test_io_uring_which_could_make_sockets_unseen_is_absent(job):
    outcome = job.python("""
import ctypes, errno
print(ctypes.CDLL(None, use_errno=True).syscall(425, 1, ctypes.create_string_buffer(120)))
print(errno.errorcode[ctypes.get_errno()])
""")
    assert outcome.output.split() == ["-1", "ENOSYS"]


def test_names_and_the_workers_tls_roots_come_with_the_network(job, machine):
    script = (
        """cat "$SSL_CERT_FILE"; python3 -c 'import socket; print("", socket.gethostbyname("localhost"))'"""
    )
    assert job.run(script, network=True).output == "certificates 127.0.0.1\n"
    assert job.run(f"cat {machine.certificates}").status == 1
