"""TLS and SASL, from one set of settings for every Kafka client."""

import socket
import ssl
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from moodwatch.errors import MoodwatchError
from moodwatch.settings import Settings

_HANDSHAKE_SECONDS = 3


def security_options(settings: Settings) -> dict[str, Any]:
    """Keyword arguments that kafka-python and aiokafka both take."""
    if bool(settings.broker_username) != bool(settings.broker_password):
        raise MoodwatchError("set both broker_username and broker_password, or neither")
    context = _tls_context(settings)
    transport = "SSL" if context else "PLAINTEXT"
    if not settings.broker_username:
        return {"security_protocol": transport, "ssl_context": context}
    return {
        "security_protocol": f"SASL_{transport}",
        "ssl_context": context,
        "sasl_mechanism": settings.broker_sasl_mechanism,
        "sasl_plain_username": settings.broker_username,
        "sasl_plain_password": settings.broker_password,
    }


def certificate_problem(servers: Iterable[str], context: ssl.SSLContext) -> str | None:
    """Why no server's certificate is trusted. The clients only retry until they time out."""
    problem = None
    for server in servers:
        address = urlsplit(f"//{server}")
        # Any other failure is the client's to retry and report.
        with suppress(OSError):
            try:
                with (
                    socket.create_connection(
                        (address.hostname, address.port or 9092), _HANDSHAKE_SECONDS
                    ) as raw,
                    context.wrap_socket(raw, server_hostname=address.hostname),
                ):
                    return None
            except ssl.SSLCertVerificationError as error:
                problem = error.verify_message
    return problem


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    files = {
        name: path
        for name in ("broker_ca_file", "broker_certificate_file", "broker_key_file")
        if (path := getattr(settings, name))
    }
    if settings.broker_tls is False and files:
        raise MoodwatchError(f"broker_tls is false, so {' and '.join(files)} cannot be used; remove one")
    if settings.broker_key_file and not settings.broker_certificate_file:
        raise MoodwatchError("broker_key_file needs broker_certificate_file")
    if settings.broker_tls is False or not (settings.broker_tls or files or settings.broker_username):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.broker_ca_file or None)
        if settings.broker_certificate_file:
            # Without a password, OpenSSL would ask for an encrypted key's on the terminal.
            context.load_cert_chain(settings.broker_certificate_file, settings.broker_key_file or None, "")
    except OSError as error:
        named = ", ".join(f"{name} {path}" for name, path in files.items())
        raise MoodwatchError(
            f"cannot load {named}: {error.strerror}; each must be a readable, unencrypted PEM file"
        ) from error
    return context
