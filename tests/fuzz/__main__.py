import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["moodwatch"]):
    from tests.fuzz import targets

name, corpus = sys.argv[1], Path(sys.argv[2])
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(targets.SEEDS[name]):
    (corpus / f"seed-{number}").write_bytes(seed)
atheris.Setup([sys.argv[0], *sys.argv[2:]], getattr(targets, name))
atheris.Fuzz()
