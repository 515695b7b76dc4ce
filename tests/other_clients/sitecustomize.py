"""Python runs this at the start of each client, which can then reach nothing but loopback."""

import sys


def only_loopback(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in ("127.0.0.1", "::1", "localhost"):
        raise ConnectionRefusedError(f"{host} is not loopback")


sys.addaudithook(only_loopback)
