import subprocess

from click.testing import CliRunner
from sqlalchemy import MetaData, select

from moodwatch import Score
from moodwatch.cli import main
from moodwatch.mention import Mention
from moodwatch.store.revisions import Revisions
from moodwatch.store.writer import write_batch
from tests.pipeline import hour

NEGATIVE = Score("negative", 0.7, 0.2, 0.1)


def revision_of(mention, score, model):
    [revision] = Revisions.of([mention], [score], model)
    return revision


def moodwatch(store, *arguments, exit_code=0, **environment):
    command = [*map(str, arguments), "--store", getattr(store, "location", store)]
    result = CliRunner().invoke(main, command, env=environment, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def complaint(id, text=None, **fields):
    return Mention(
        text=f"complaint {id}" if text is None else text, id=str(id), **{"created_at": hour(0), **fields}
    )


def save(store, *mentions, letters=()):
    revisions = [revision_of(mention, NEGATIVE, "test") for mention in mentions if not mention.deleted]
    with store.writing() as connection:
        return write_batch(
            connection, revisions, [mention for mention in mentions if mention.deleted], letters
        )


def contents(store):
    """Every row of every table."""
    with store.reading() as connection:
        (found := MetaData()).reflect(connection)
        return {name: connection.execute(select(table)).all() for name, table in found.tables.items()}


def holds(store, text):
    """Whether any table has the text; and for SQLite, any byte of its files."""
    if store.path:
        # In another process: closing a file here would drop SQLite's locks on it.
        files = list(store.path.parent.glob(f"{store.path.name}*"))
        return text.encode() in subprocess.check_output(["cat", *files])
    return text in repr(contents(store))
