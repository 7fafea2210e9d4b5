"""TLS and SASL, from one set of settings for every Kafka client."""

import asyncio
import ssl
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from moodwatch.errors import MoodwatchError
from moodwatch.settings import Settings

_SIGN_IN_MILLISECONDS = 10_000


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


def sign_in_problem(servers: Iterable[str], settings: Settings) -> str | None:
    """Why the brokers cannot be trusted or turn us away. kafka-python only retries until it times out."""
    options = security_options(settings)
    if options["security_protocol"] == "PLAINTEXT":
        return None
    return asyncio.run(_sign_in(servers, options))


async def _sign_in(servers: Iterable[str], options: dict[str, Any]) -> str | None:
    from aiokafka import errors
    from aiokafka.conn import create_conn

    problem = None
    for server in servers:
        address = urlsplit(f"//{server}")
        try:
            connection = await create_conn(
                address.hostname, address.port or 9092, request_timeout_ms=_SIGN_IN_MILLISECONDS, **options
            )
        except ssl.SSLCertVerificationError as error:
            problem = (
                f"its certificate is not trusted ({error.verify_message}); "
                "name its authority in broker_ca_file, and use a host name that it lists"
            )
        except errors.SaslAuthenticationFailed:
            return (
                f"it refused the user {options['sasl_plain_username']!r} under {options['sasl_mechanism']}; "
                "check broker_username, broker_password and broker_sasl_mechanism"
            )
        except errors.UnsupportedSaslMechanismError:
            return f"it does not offer {options['sasl_mechanism']}; set broker_sasl_mechanism"
        except errors.IllegalSaslStateError:
            return "it takes no password on this port; check the port, or remove broker_username"
        except (OSError, errors.KafkaError):
            # It may be starting, which the real client waits for.
            continue
        else:
            await connection.close()
            return None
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
