import pytest
from hypothesis import given
from hypothesis import strategies as st

from trunkline.core.errors import Failed
from trunkline.net.sse import SseParser


def parse(*chunks, limit=1000):
    parser = SseParser(limit)
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.finish()


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_comments_empty_events_and_several_data_lines_are_read(newline):
    body = b"\xef\xbb\xbfdata: a\ndata:b\n\n: ping\n\nevent: x\ndata:\n\nid: 1\nevent: error\ndata:  c"
    assert parse(body.replace(b"\n", newline)) == [(b"", b"a\nb"), (b"error", b" c")]


pieces = st.sampled_from(
    [
        b"data:",
        b"data: {}\n\n",
        b"data: 1\r\n\r\n",
        b"event:",
        b":",
        b" ",
        b"x",
        b"\n",
        b"\r",
        b"\r\n",
        "\ufeff".encode(),
    ]
)


@given(st.lists(pieces, max_size=30).map(b"".join), st.integers(1, 9))
def test_any_split_of_the_bytes_gives_the_same_events(body, size):
    assert parse(*(body[at : at + size] for at in range(0, len(body), size))) == parse(body)


@pytest.mark.parametrize("body", [b"x" * 20, b"data: xxxxxx\n" * 3, b"data: " + b"x" * 20 + b"\n\n"])
def test_an_event_over_the_limit_is_refused(body):
    with pytest.raises(Failed, match="over the limit"):
        SseParser(10).feed(body)
