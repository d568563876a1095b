import json

import pytest
from click.testing import CliRunner

from toolcrib import Executor, discover
from toolcrib.cli import main


@pytest.fixture
def governed():
    """Make an executor whose tools are under the policy plugin with these settings."""

    def governed(tools, policy, **options):
        return Executor([discover(allow=["policy"], settings={"policy": policy}), tools], **options)

    return governed


@pytest.fixture
def logged():
    """Return the entries of audit.db, as `toolcrib logs --json` prints them."""

    def logged(*flags):
        env = {"TOOLCRIB_POLICY_AUDIT": "audit.db"}
        result = CliRunner().invoke(main, ["logs", "--json", *flags], env=env)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return logged
