"""Turns a Redis URL into connection options, which the store and Celery both use."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, Sentinel

from rolecall.errors import InputError

SOCKET_TIMEOUT = 5
SENTINEL_TIMEOUT = 1
SENTINEL_PORT = 26379

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_OPTIONS = {*_TLS_FILES, "ssl_cert_reqs", "ssl_check_hostname"}
_SENTINEL_URL = re.compile(
    r"(?P<scheme>rediss?)\+sentinel://(?P<user>[^/?]*@)?(?P<hosts>[^/?]+)/(?P<name>[^/?]+)(?P<rest>.*)", re.I
)
_FORMS = "redis://:PASSWORD@HOST:PORT/0, with rediss for TLS, or redis+sentinel://:PASSWORD@HOST,HOST/NAME/0"


@dataclass(frozen=True)
class Address:
    shown: str
    """This names the server in messages, and holds no password."""
    options: dict[str, Any] = field(repr=False)


def address_of(url: str) -> Address:
    try:
        address = _through_sentinels(found) if (found := _SENTINEL_URL.fullmatch(url)) else _direct(url)
    except ValueError:  # its text may hold a part of the password
        raise InputError(f"The Redis URL is not valid. Write it as {_FORMS}.") from None
    timeouts = {"socket_timeout": SOCKET_TIMEOUT, "socket_connect_timeout": SOCKET_TIMEOUT}
    return Address(address.shown, address.options | timeouts | {"protocol": 2})


def _direct(url: str, also_known: tuple[str, ...] = ()) -> Address:
    parts = urlsplit(url)
    known = {"db", "username", "password", *also_known, *(_TLS_OPTIONS if parts.scheme == "rediss" else ())}
    if unknown := parse_qs(parts.query).keys() - known:
        raise InputError(
            f"The Redis URL has the option {min(unknown)}, which is not known."
            f" A rediss URL may have {', '.join(sorted(_TLS_OPTIONS))}."
        )
    options = {"connection_class": redis.Connection} | parse_url(url)  # type: ignore[no-untyped-call]
    _check_tls(options)
    if parts.scheme == "unix" and parts.path:
        return Address(parts.path, options)
    if not re.fullmatch(r"/?\d{0,5}/?", parts.path):
        raise ValueError
    return Address(f"{_host_in(options)}:{options.get('port', 6379)}", options)


def _host_in(options: dict[str, Any]) -> str:
    host: str = options.get("host", "")
    if not host.encode("idna"):  # `encode` raises ValueError for a name that cannot be looked up
        raise ValueError
    return host


def _check_tls(options: dict[str, Any]) -> None:
    if options.get("ssl_cert_reqs", "required") not in ("required", "none"):
        raise InputError("The Redis URL's ssl_cert_reqs must be required or none.")
    if "ssl_keyfile" in options and "ssl_certfile" not in options:
        raise InputError("The Redis URL has ssl_keyfile, so it needs ssl_certfile too.")
    for name in _TLS_FILES:
        if name in options and not Path(options[name]).is_file():
            raise InputError(f"The Redis URL's {name} names {options[name]}, which is not a file.")


def _through_sentinels(url: re.Match[str]) -> Address:
    name, hosts = url["name"], [parse_url(f"redis://{host}") for host in url["hosts"].split(",")]  # type: ignore[no-untyped-call]
    direct = f"{url['scheme']}://{url['user'] or ''}primary{url['rest']}"
    options = _direct(direct, also_known=("sentinel_username", "sentinel_password")).options
    base = options["connection_class"]
    sentinels = Sentinel(
        [(_host_in(host), host.get("port", SENTINEL_PORT)) for host in hosts],
        sentinel_kwargs={
            "username": options.pop("sentinel_username", None),
            "password": options.pop("sentinel_password", None),
            "ssl": base is redis.SSLConnection,
            "socket_timeout": SENTINEL_TIMEOUT,
            "socket_connect_timeout": SENTINEL_TIMEOUT,
            "retry": Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            "protocol": 2,
            **{option: options[option] for option in _TLS_OPTIONS & options.keys()},
        },
    )

    # redis-py's own pool for this cannot make callers wait for a connection, and kombu's needs other URLs.
    class ToPrimary(base):  # type: ignore[misc, valid-type]
        def _connect(self) -> Any:
            try:
                self.host, self.port = sentinels.discover_master(name)
            except MasterNotFoundError as error:
                reasons = dict.fromkeys(re.findall(r"Error\b[^:]*: ([^<]*[^<, ])", str(error)))
                raise redis.ConnectionError(" ".join(["No Sentinel names a primary.", *reasons])) from None
            return super()._connect()

    return Address(f"{name} behind {url['hosts']}", options | {"connection_class": ToPrimary})
