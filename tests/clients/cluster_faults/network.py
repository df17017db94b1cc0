"""Hosts that are network namespaces, joined by a bridge in one more. Nothing here touches the machine's own network.

A namespace belongs to a thread, and a socket or child process stays in the one where it was made. So a client can
enter a host, connect to its loopback, and keep that connection whatever happens between the hosts.
"""

import contextlib
import ctypes
import os
import socket
import subprocess
import threading
from collections.abc import Iterator

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


def succeed(call: str, result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), f"{call}: {os.strerror(ctypes.get_errno())}")


def open_namespace() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def returning() -> Iterator[None]:
    """Brings this thread back to the namespace that it is in now."""
    home = open_namespace()
    try:
        yield
    finally:
        succeed("setns", LIBC.setns(home, CLONE_NEWNET))
        os.close(home)


class Namespace:
    def __init__(self) -> None:
        with returning():
            succeed("unshare", LIBC.unshare(CLONE_NEWNET))
            self.descriptor = open_namespace()
        self.ip("link set lo up")

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with returning():
            succeed("setns", LIBC.setns(self.descriptor, CLONE_NEWNET))
            yield

    def ip(self, *commands: str, descriptors: tuple[int, ...] = ()) -> None:
        with self.entered():
            subprocess.run(
                ["ip", "-batch", "-"], input="\n".join(commands), text=True, pass_fds=descriptors, check=True
            )

    def nft(self, *commands: str) -> None:
        with self.entered():
            subprocess.run(["nft", "-f", "-"], input="\n".join([*commands, ""]), text=True, check=True)


def move_to_private_network() -> None:
    """Gives the calling thread, and every thread and process that it starts, a loopback of their own."""
    succeed("setns", LIBC.setns(Namespace().descriptor, CLONE_NEWNET))


class Bridge(Namespace):
    def __init__(self) -> None:
        super().__init__()
        self.ip("link add name switch type bridge", "link set dev switch up")


class Host(Namespace):
    def __init__(self, bridge: Bridge, number: int) -> None:
        super().__init__()
        self.address = f"10.0.0.{number}"
        bridge.ip(
            f"link add name port{number} type veth peer name eth0 netns /proc/self/fd/{self.descriptor}",
            f"link set dev port{number} master switch up",
            descriptors=(self.descriptor,),
        )
        self.ip(f"address add {self.address}/24 dev eth0", "link set dev eth0 up")
        self.nft("add table ip faults", "add chain ip faults input { type filter hook input priority 0; }")

    def drop_from(self, senders: list["Host"], port: int | None = None) -> None:
        """Silently drops their packets. With a port, only those sent to it, so this host's own calls are answered."""
        addresses = ", ".join(sender.address for sender in senders)
        only = "" if port is None else f"tcp dport {port}"
        self.nft(f"add rule ip faults input ip saddr {{ {addresses} }} {only} drop")

    def heal(self) -> None:
        self.nft("flush chain ip faults input")

    def relay(self, port: int) -> None:
        """Makes a port on the calling thread's loopback answer on this host's loopback too."""
        with self.entered():
            listener = socket.create_server(("127.0.0.1", port))

        def accept() -> None:
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0], port], daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()


def relay(client: socket.socket, port: int) -> None:
    with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
        answers = threading.Thread(target=copy, args=[server, client], daemon=True)
        answers.start()
        copy(client, server)
        answers.join()


def copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
