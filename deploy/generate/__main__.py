"""`python -m deploy.generate` rewrites every generated file."""

from collections.abc import Mapping
from pathlib import Path

from deploy.generate.files import dashboard_templates, repository_files


def write(files: Mapping[Path, str]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")


# In this order, because the repository's files are rendered from the templates.
write(dashboard_templates())
write(repository_files())
