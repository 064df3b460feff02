import pytest

from trunkline.matching.matcher import Matcher


@pytest.fixture(params=["semantic", "lexical"])
def either(request):
    return request.getfixturevalue("matcher") if request.param == "semantic" else Matcher(None)
