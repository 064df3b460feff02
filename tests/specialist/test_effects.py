import pytest

from trunkline import tool


def made(name, docstring, **options):
    def function():
        pass

    function.__doc__ = docstring
    return tool(name=name, **options)(function)


@pytest.mark.parametrize(
    ("name", "docstring", "writes"),
    [
        ("delete_user", "Gone for good.", True),
        ("sendMail", "By SMTP.", True),
        ("room", "Books a room.", True),
        ("refund", "Pay a refund.", True),
        ("order_status", "Order status, by number.", False),
        ("settings", "Return the settings.", False),
        ("address_of", "Address of a user.", False),
    ],
)
def test_a_tool_that_does_not_say_writes_if_it_starts_with_a_verb_of_change(name, docstring, writes):
    assert made(name, docstring).writes is writes


def test_what_the_author_says_holds():
    assert not made("add", "Add two numbers.", writes=False).writes
    assert made("launch", "Off it goes.", writes=True).writes
