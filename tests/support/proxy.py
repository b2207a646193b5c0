"""A small proxy on loopback that speaks HTTP, CONNECT and SOCKS5. It connects to one port of loopback and no other."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = ("127.0.0.1", port)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.openings = []
        """How each connection began."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        opening = client.recv(65536)
        with socket.create_connection(self.server.target) as server, suppress(ConnectionError):
            if opening.startswith(b"\x05"):
                self.server.openings.append("SOCKS5")
                client.sendall(b"\x05\x00")
                client.recv(65536)
                client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            elif opening.startswith(b"CONNECT"):
                self.server.openings.append(opening.decode())
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                self.server.openings.append(opening.decode())
                server.sendall(opening)
            _relay(client, server)


def _relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)
