"""Packs the running installation into a wheel, so that the image holds exactly this moodwatch.

An installed user has no checkout to build from, and the name on a package index may be someone else's.
"""

import csv
import hashlib
import io
import zipfile
from base64 import urlsafe_b64encode
from importlib.metadata import distribution
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_METADATA_FILES = ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE")


def installed_wheel() -> tuple[str, bytes]:
    """Its file name and content. The same installation always gives the same bytes."""
    installed = distribution("moodwatch")
    release = f"moodwatch-{installed.version}"
    members = {
        path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes()
        for path in sorted(_PACKAGE.rglob("*"))
        if path.is_file() and path.parent.name != "__pycache__"
    }
    for name in _METADATA_FILES:
        if text := installed.read_text(name):
            members[f"{release}.dist-info/{name}"] = text.encode()
    record = f"{release}.dist-info/RECORD"
    members[record] = _record(members, record)

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date and no compression; the wheel stays on this disk.
            archive.writestr(zipfile.ZipInfo(name), content)
    return f"{release}-py3-none-any.whl", packed.getvalue()


def _record(members: dict[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text)
    for name, content in members.items():
        digest = urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        rows.writerow([name, f"sha256={digest}", len(content)])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()
