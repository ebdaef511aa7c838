"""A web site on loopback. A route is (status, headers, body), and a body may be a generator that blocks."""

from support.servers import Handler, ServerThread


def page(body, media_type="text/html; charset=utf-8", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return 200, {"content-type": media_type} | named, body.encode() if isinstance(body, str) else body


def moved(location):
    return 302, {"location": location}, b""


class WebServer(ServerThread):
    def __init__(self, tls=None):
        super().__init__(_Handler, tls)
        self.routes, self.requests = {}, []


class _Handler(Handler):
    def do_GET(self):
        self.server.requests.append((self.path, self.lower_headers))
        status, headers, body = self.server.routes.get(self.path.partition("?")[0], (404, {}, b""))
        self.begin(status, headers)
        for chunk in [body] if isinstance(body, bytes) else body:
            self.wfile.write(chunk)
