import pytest
from click.testing import CliRunner

from moodwatch.cli import main


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "monitor"


@pytest.fixture
def init(folder):
    def run(exit_code=0, **environment):
        result = CliRunner().invoke(main, ["init", str(folder)], env=environment, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run
