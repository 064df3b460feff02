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


@pytest.mark.parametrize(
    ("name", "docstring", "examples", "writes"),
    [
        ("borrow", "Borrow a book.", [], True),
        ("fine", "Forgives the fine.", [], True),
        ("server", "Spin up a server.", [], True),
        ("lost", "Report a book as lost.", ["I lost it"], True),
        ("return_book", "Return a book.", [], True),
        ("check_out", "For a guest who leaves.", [], True),
        ("return_policy", "Return the policy.", [], False),
        ("loans", "Return a list of loans.", ["My loans"], False),
        ("isbn", "Looks up a book.", [], False),
        ("shelf", "Whether a book is in.", [], False),
        ("loans", "Titles the reader has out.", ["What do I have out?"], False),
    ],
)
def test_an_order_writes_unless_its_verb_reads_or_its_examples_ask(name, docstring, examples, writes):
    assert made(name, docstring, examples=examples).writes is writes
