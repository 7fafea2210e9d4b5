"""Signs the short-lived tokens that Google's and Apple's official APIs ask for."""

from datetime import datetime, timedelta

import jwt

# Apple allows twenty minutes; the rest is room for a clock that runs fast.
_LIFETIME = timedelta(minutes=10)


def signed_token(claims: dict[str, str], key: str, algorithm: str, key_id: str, now: datetime) -> str:
    try:
        return jwt.encode({**claims, "iat": now, "exp": now + _LIFETIME}, key, algorithm, {"kid": key_id})
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
        raise ValueError(f"the key is not an {algorithm} private key; use the file as downloaded") from None
