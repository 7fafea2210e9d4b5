"""Reads secrets from the environment or from files. No message here quotes one."""

import os
from pathlib import Path
from typing import Annotated

import msgspec

# Upper case only, so that a token pasted here by mistake is refused instead of being echoed.
VariableName = Annotated[str, msgspec.Meta(pattern=r"^[A-Z_][A-Z0-9_]{0,63}$")]


def read_secret(setting: str, variable: str | None, file: str | None) -> str:
    """The value of `SETTING_file` if that is set, else of the variable that `SETTING_env` names."""
    if file:
        try:
            secret = Path(file).expanduser().read_text(encoding="utf-8-sig").strip()
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else "not a text file"
            raise ValueError(f"cannot read the file that {setting}_file names: {why}") from None
    else:
        secret = os.environ.get(variable or "", "").strip()
    if not secret:
        raise ValueError(
            f"the file that {setting}_file names is empty"
            if file
            else f"set the environment variable {variable}, or name a file with {setting}_file"
        )
    return secret


def read_token(variable: str | None, file: str | None) -> str:
    token = read_secret("token", variable, file)
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise ValueError(f"{'token_file' if file else variable} must hold the token alone, on one line")
    return token


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}
