"""Generated DataContext payloads: valid ones, ones that are wrong in some place, and any JSON at all."""

from hypothesis import strategies as st

ROW_MARK = "ROW-7731"
"""Stands in rows, parameters and unknown fields, none of which a model may see."""

any_json = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)
_marked = st.just([[ROW_MARK, 1]])
_text = st.text(max_size=12)


def _mostly(right):
    return st.integers(0, 14).flatmap(lambda roll: any_json if roll == 7 else right)


def _object(required, **optional):
    fields = {name: _mostly(value) for name, value in required.items()}
    extras = {"rows": _marked, "preview": _marked} | {
        name: _mostly(value) for name, value in optional.items()
    }
    return st.fixed_dictionaries(
        fields, optional={name: extras[name] for name in sorted(extras.keys() - fields)}
    )


def _list(item):
    return st.lists(item, max_size=2)


nearly_envelopes = _mostly(
    _object(
        {"result": _object({"columns": _list(_text), "rows": _marked}, truncated=st.booleans())},
        query=_object({"text": _text}, dialect=_text, parameters=_marked),
        semantics=_list(_object({"term": _text, "definition": _text}, scope=_text)),
        lineage=_list(
            _object({"source": _text}, as_of=st.datetimes().map(str), max_age_seconds=st.integers(0, 10**9))
        ),
        confidence=_object({}, score=st.floats(0, 1), sampled=st.booleans(), caveats=_list(_text)),
        governance=_object({}, flags=_list(_text)),
    )
)
