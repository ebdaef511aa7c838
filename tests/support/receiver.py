"""A server on loopback that keeps what is posted to it."""

from dataclasses import dataclass

from support.servers import Handler, ServerThread


@dataclass(frozen=True)
class Posted:
    path: str
    headers: dict
    body: bytes


class Receiver(ServerThread):
    """`respond` gives the status and the headers, or None to hang up."""

    def __init__(self):
        super().__init__(_Handler)
        self.posts = []
        self.respond = lambda post: (200, {})


class _Handler(Handler):
    def do_POST(self):
        post = Posted(self.path, self.lower_headers, self.rfile.read(int(self.headers["content-length"])))
        self.server.posts.append(post)
        if answer := self.server.respond(post):
            self.begin(*answer)
