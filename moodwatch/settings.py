"""Configuration: `moodwatch.toml`, overridden by `MOODWATCH_*` variables, overridden by flags."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from moodwatch.errors import MoodwatchError

DEFAULT_FILE = Path("moodwatch.toml")

Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]


class Settings(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    store: str = "moodwatch.db"
    keep_text_days: Annotated[int, msgspec.Meta(ge=1, le=36_500)] | None = None
    model: str | None = None
    device: Literal["auto", "cpu", "cuda", "cuda-fp16"] = "auto"

    host: str = "127.0.0.1"
    port: Port = 8400
    worker_port: Port = 8401
    ingest_port: Port = 8402
    public_url: str = "http://127.0.0.1:8400"
    token: str | None = None
    stall_seconds: Annotated[int, msgspec.Meta(ge=5)] = 120

    broker: str | None = None
    mentions_topic: str = "moodwatch.mentions"
    dead_letters_topic: str = "moodwatch.dead-letters"
    scored_topic: str | None = None
    consumer_group: str | None = None
    # None turns TLS on as soon as any setting below it is given, so that no password travels in the clear.
    broker_tls: bool | None = None
    broker_ca_file: str | None = None
    broker_certificate_file: str | None = None
    broker_key_file: str | None = None
    broker_username: str | None = None
    broker_password: str | None = None
    broker_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"

    # A shorthand such as "play:com.spotify.music", or a table that the named source validates.
    sources: list[str | dict[str, Any]] = []

    sensitivity: Literal["low", "normal", "high"] = "normal"
    topics: dict[str, list[str]] = {}
    notify: list[str] = []
    pager: Literal["alertmanager", "grafana"] = "grafana"


def load_settings(file: Path | None = None, **flags: object) -> Settings:
    """Merge the three layers. Flags that are None were not given."""
    values = _read_file(file or DEFAULT_FILE) if file or DEFAULT_FILE.exists() else {}
    values |= _read_environment()
    values |= {name: value for name, value in flags.items() if value is not None}
    if "port" in values:
        values.setdefault("public_url", f"http://127.0.0.1:{values['port']}")
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise MoodwatchError(
            f"bad setting in {file or DEFAULT_FILE}, a MOODWATCH_* variable or a flag: {error}"
        ) from error


def _read_file(file: Path) -> dict[str, object]:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise MoodwatchError(f"cannot read settings from {file}: {error}") from error
    # Relative to the file, or a job started from another folder would quietly make a second store.
    for name in ("store", "model", "broker_ca_file", "broker_certificate_file", "broker_key_file"):
        if isinstance(path := values.get(name), str) and "://" not in path and not path.startswith("~"):
            values[name] = str(file.parent / path)
    return values


def _read_environment() -> dict[str, object]:
    values: dict[str, object] = {}
    for name in Settings.__struct_fields__:
        if value := os.environ.get(f"MOODWATCH_{name.upper()}"):
            values[name] = value.split() if name in ("sources", "notify") else value
    return values
