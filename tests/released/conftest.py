import os

import pytest
from mcp import Client, StdioServerParameters
from released.checkout import release

__all__ = ["release"]


@pytest.fixture
async def old(release, clones):
    """The release's server, which stays up in the first clone."""
    program, *args = release.command
    args += ["mcp", "--vault", str(clones[0].path), "--project", "acme/api", "--no-sync"]
    server = StdioServerParameters(command=program, args=args, env=dict(os.environ))
    async with Client(server) as client:
        yield client
