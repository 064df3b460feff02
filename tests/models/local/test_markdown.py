from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from trunkline.models.local.markdown import rendered


def test_a_dict_is_a_sentence_a_list_and_tables():
    result = {
        "summary": "Two are **free**.",
        "open_now": True,
        "note": None,
        "free_domes": [{"dome_id": 1, "name": "North"}, {"dome_id": 2, "name": "South"}],
        "weather": {"wind": 2.5},
    }
    assert rendered(result) == (
        "Two are **free**.\n\n- **Open now:** yes\n\n### Free domes\n\n"
        "| Dome ID | Name |\n| ---: | --- |\n| 1 | North |\n| 2 | South |\n\n### Weather\n\n- **Wind:** 2.5"
    )


def test_a_long_table_says_how_much_is_left_out():
    assert rendered([{"n": at} for at in range(60)]).endswith("| 49 |\n\n…and 10 more.")


def test_an_empty_result_is_said_to_be_so():
    assert rendered([]) == rendered({"rows": []}) == "Nothing was found."


@given(st.lists(st.sampled_from([*"|*_`[]()<>\\!~\n a", "&amp;", "<b>"]), min_size=1).map("".join))
def test_a_cell_stays_text(text):
    table = rendered([{"said": f"x{text}", "after": "end"}])
    tokens = MarkdownIt("js-default", {"html": True}).parse(table)
    cells = [[(part.type, part.content) for part in t.children] for t in tokens if t.type == "inline"]
    assert cells[2:] == [[("text", " ".join(f"x{text}".split()))], [("text", "end")]]
