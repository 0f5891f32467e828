"""The MCP server, as the SDK's own client meets it."""

import re
import sys

import pytest
from mcp import Client, StdioServerParameters

from searchstore import SearchStore
from searchstore.mcp import create_server


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "boiler.md").write_text(
        "# Boiler\n\n" + "Some filler text here.\n\n" * 400 + "Bleed the radiators in May.\n"
    )
    (folder / "secret.md").write_text("# Secret\n\nThe radiators hide a safe.\n")
    with SearchStore(tmp_path / "store.db") as store:
        store.sync(folder, chunk=500)
    return tmp_path / "store.db"


async def text_of(client, tool, is_error=False, **arguments):
    reply = await client.call_tool(tool, arguments)
    assert reply.is_error == is_error, reply.content
    return reply.content[0].text


@pytest.mark.slow
async def test_a_client_goes_from_a_question_to_a_cited_passage_within_the_scope(path):
    command = ["-m", "searchstore", "mcp", "--db", str(path), "--where", "title=Boiler"]
    async with Client(StdioServerParameters(command=sys.executable, args=command)) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == {"search", "read", "stats"}
        assert "title" in tools["search"].description
        found = await text_of(client, "search", query="when should I bleed the radiators?")
        assert "Boiler, line 803" in found and "safe" not in found
        id_ = re.match(r"\[(.*?)\]", found)[1]
        assert "Bleed the radiators in May." in await text_of(client, "read", id=id_)
        source = id_.rpartition("#")[0]
        assert (await text_of(client, "read", id=source)).endswith("It goes on at page=2.")
        assert "in May" in await text_of(client, "read", id=source, page=2)
        assert "no document" in await text_of(client, "read", True, id=source.replace("boiler", "secret"))


async def test_errors_say_how_to_correct_the_call_and_sql_only_reads(path):
    with SearchStore(path, read_only=True) as store:
        async with Client(create_server(store)) as client:
            assert "$contains" in await text_of(client, "search", True, query="x", where={"title": {"$like": "B"}})
            assert "Did you mean 'title'" in await text_of(client, "search", query="radiators", where={"titel": "x"})
            assert "Did you mean: radiators" in await text_of(client, "search", query="radiatros")
            assert await text_of(client, "sql", sql="SELECT 1 AS one") == '["one"]\n[1]'
            assert "only reading" in await text_of(client, "sql", True, sql="DELETE FROM documents")
