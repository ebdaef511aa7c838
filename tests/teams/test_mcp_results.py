import pytest
from mcp import types

from rolecall_workers.tools.mcp_tools import text_in


@pytest.mark.parametrize(
    ("texts", "structured", "shown"),
    [
        (["Found one."], {"id": 7}, 'Found one.\n{"id": 7}'),
        ([], {"id": 7}, '{"id": 7}'),
        (['{"id":7}'], {"id": 7}, '{"id":7}'),
        (["seven"], {"result": "seven"}, "seven"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
    ],
)
def test_structured_content_is_shown_unless_the_text_repeats_it(texts, structured, shown):
    content = [types.TextContent(text=text) for text in texts]
    assert text_in(types.CallToolResult(content=content, structured_content=structured)) == shown
