import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trunkline.doors.web import growing, markdown
from trunkline.doors.web.growing import GrowingText
from trunkline.doors.web.markdown import render

BLOCKS = [
    "Some **bold** words,\nand a second line.",
    "# A heading",
    "1. one\n\n2. two\n   - inner",
    "| a | b |\n|---|--:|\n| 1 | 2 |",
    "```py\nx = 1\n\ny = 2\n```",
    "> quoted\n> twice",
    "A title\n===",
]
LONG = {
    "paragraphs": ("", "word{} and *more*.\n\n"),
    "one line": ("", "word{} "),
    "no spaces": ("", "word{}"),
    "a table": ("| a | b |\n|---|---|\n", "| word{} | x |\n"),
    "a list": ("", "- word{}\n"),
    "code": ("```\n", "word{} = 1\n"),
    "a quote": ("", "> word{}\n"),
}


def streamed(text, size):
    arriving, finished, still_open = GrowingText(), [], ""
    for at in range(0, len(text), size):
        done, still_open = arriving.add(text[at : at + size])
        finished.append(done)
    return "".join(finished) + still_open


@given(st.lists(st.sampled_from(BLOCKS), max_size=5), st.integers(1, 40), st.sampled_from(["\n", "\r\n"]))
def test_an_answer_looks_the_same_however_it_is_cut_into_chunks(blocks, size, newline):
    text = "\n\n".join(blocks).replace("\n", newline)
    assert streamed(text, size) == render(text)


@pytest.mark.parametrize("shape", LONG)
def test_the_work_on_a_long_answer_is_linear_and_no_word_is_lost(shape, monkeypatch):
    parsed, (lead, unit) = [], LONG[shape]
    monkeypatch.setattr(growing, "OPEN_CODE_LIMIT", growing.OPEN_LIMIT)
    monkeypatch.setattr(growing, "parse", lambda text: parsed.append(len(text)) or markdown.parse(text))
    html = streamed(lead + "".join(map(unit.format, range(1500))), 500)
    assert max(parsed) <= growing.OPEN_LIMIT + 500
    assert re.findall(r"word(\d+)", re.sub(r"<.*?>|\n", "", html)) == list(map(str, range(1500)))
    assert "|" not in html


@pytest.mark.parametrize(
    "text",
    [
        f"{'|a' * 200}\n{'|-' * 200}\n" + "x\n" * 200,
        f"[a]: https://a.example/{'x' * 5000}\n\n" + "[a] " * 2000,
    ],
    ids=["a padded table", "a reused reference"],
)
def test_a_small_answer_cannot_become_a_huge_page(text):
    assert len(render(text)) < 40 * len(text)


@pytest.mark.parametrize("marker", ["- ", "> ", "> 1. "])
def test_deep_nesting_loses_no_text(marker):
    html = render(f"{marker * 50}deep\n\nafter")
    assert "deep" in html and "after" in html


@pytest.mark.parametrize(
    ("text", "links"),
    [
        (
            "See https://a.example/x_(y), or (http://b.example).",
            ["https://a.example/x_(y)", "http://b.example"],
        ),
        (f"[file](/api/files/{'a' * 32})", [f"/api/files/{'a' * 32}"]),
        ("[![logo](https://a.example/i.png)](https://b.example)", ["https://b.example"]),
        ("[x](/api/files/../me) [x](mailto:a@a.example) [x](JaVaScRiPt:x) <ftp://a.example> `http://a`", []),
        ('<a href="/x">x</a> ![x](data:image/png;base64,AAAA)', []),
    ],
)
def test_only_web_addresses_and_our_files_are_links(text, links):
    html = render(text)
    assert re.findall(r'<a href="(.*?)"', html) == links and "<img" not in html


@given(
    st.lists(st.sampled_from([*BLOCKS, "[a]", "[a]: https://a.example", "long " * 700]), max_size=6),
    st.integers(30, 200),
    st.sampled_from(["", "Put first.\n\n"]),
)
def test_the_final_answer_has_no_trace_of_how_it_arrived(blocks, size, added):
    arriving, text = GrowingText(), "\n\n".join(blocks)
    for at in range(0, len(text), size):
        arriving.add(text[at : at + size])
    assert arriving.whole(added + text) == render(added + text)


def test_a_long_table_that_arrives_at_once_is_parsed_once(monkeypatch):
    text = "Here:\n\n| a | b |\n|---|---|\n" + "\n".join(["| word | x |"] * 1000)
    expected, parsed, parse = render(text), [], markdown.parse
    for module in (growing, markdown):
        monkeypatch.setattr(module, "parse", lambda text: parsed.append(text) or parse(text))
    arriving = GrowingText()
    assert "".join(arriving.add(text)) == arriving.whole(text) == expected
    assert parsed == [text]
