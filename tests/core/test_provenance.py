import csv
import io
import re
from datetime import UTC, datetime
from importlib.resources import files

import orjson
import pytest
from hypothesis import given
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

from tests.support.envelopes import ROW_MARK, nearly_envelopes
from trunkline.core.provenance import (
    MAX_BYTES,
    MAX_DEPTH,
    BadEnvelope,
    as_csv,
    caveats,
    for_model,
    freshness,
    read_envelope,
    worded_age,
)

NOW = datetime(2027, 1, 10, tzinfo=UTC).timestamp()
SPECIFICATIONS = files("trunkline") / "specifications"
SCHEMA = Draft202012Validator(orjson.loads((SPECIFICATIONS / "data-context.json").read_bytes()))


def source(name="orders", as_of="2027-01-07T00:00:00Z", max_age=86400):
    return {"source": name, "as_of": as_of, "max_age_seconds": max_age}


def nested(levels):
    return [nested(levels - 1)] if levels else 0


def test_the_specifications_example_is_read_as_it_is():
    text = (SPECIFICATIONS / "data-context.md").read_text(encoding="utf-8")
    example = orjson.loads(re.findall(r"```json\n(.*?)```", text, re.S)[-1])
    SCHEMA.validate(example)
    assert read_envelope(example) == example


def test_unknown_fields_stay_and_protobufs_floats_and_nulls_are_undone():
    envelope = read_envelope(
        {"query": None, "cost": {"usd": 2}, "lineage": [source(max_age=60.0, as_of=None)]}
    )
    assert (
        orjson.dumps(envelope) == b'{"cost":{"usd":2},"lineage":[{"source":"orders","max_age_seconds":60}]}'
    )


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        ("text", "envelope must be an object"),
        ({"version": 2}, "none of the fields"),
        ({"lineage": [{}]}, r"lineage\[0\].source is missing"),
        ({"lineage": [source(max_age=True)]}, "must be a number"),
        ({"confidence": {"score": 90}}, "at most 1"),
        ({"query": {"text": "x" * MAX_BYTES}}, "larger than 1,000,000 bytes"),
        ({"query": {"text": "\ud800"}}, "not plain JSON"),
        ({"lineage": [], "more": 2**70}, "not plain JSON"),
        ({"lineage": [], "more": nested(MAX_DEPTH)}, "more than 16 levels"),
        ({"lineage": [], "more": nested(500)}, "too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_envelope_is_refused_with_its_reason(payload, reason):
    with pytest.raises(BadEnvelope, match=reason):
        read_envelope(payload)


@given(nearly_envelopes)
def test_any_json_is_read_as_the_schema_says_and_gives_the_model_no_row(payload):
    try:
        envelope = read_envelope(payload)
    except BadEnvelope:
        assert not SCHEMA.is_valid(payload)
        return
    assert SCHEMA.is_valid(payload)
    assert ROW_MARK not in for_model([envelope], "", NOW) + caveats([envelope], NOW)
    assert (ROW_MARK in as_csv(envelope)) == (ROW_MARK in str(envelope.get("result", {}).get("rows")))


def test_the_model_gets_a_bounded_envelope():
    long = "x" * 5000
    meanings = [{"term": f"term {at}", "definition": long} for at in range(50)]
    envelope = {"query": {"text": "SELECT 1"}, "lineage": [source(long)] * 100, "semantics": meanings}

    shown = for_model([read_envelope(envelope)], "", NOW)

    assert shown.startswith("“term 0” means: xxx")
    assert len(shown) < 6000
    assert "SELECT" not in shown


@pytest.mark.parametrize(
    ("entry", "state", "age"),
    [
        (source(), "overdue", "3 days old"),
        (source(as_of="2027-01-10T01:00:00+06:00"), "fresh", "5 hours old"),
        (source(as_of="2027-01-09 23:50:00", max_age=60), "overdue", "10 minutes old"),
        (source(as_of="2027-01-10t00:01:00z"), "fresh", "under 2 minutes old"),
        (source(as_of="2027-02-01T00:00:00Z"), "unknown", "age unknown"),
        (source(as_of="last night"), "unknown", "age unknown"),
        (source(as_of="0001-01-01T00:00:00+23:00"), "overdue", "739,990 days old"),
        ({"source": "orders", "as_of": "2027-01-09"}, "unknown", "24 hours old"),
        ({"source": "orders"}, "unknown", "age unknown"),
    ],
)
def test_freshness_is_known_only_from_a_real_time_and_a_limit(entry, state, age):
    assert (freshness(entry, NOW), worded_age(entry, NOW)) == (state, age)


def test_fresh_data_gets_no_caveat():
    assert not caveats(
        [{"lineage": [source(max_age=10**6), {"source": "x"}], "confidence": {"score": 0.7}}], NOW
    )


def test_the_caveat_takes_the_worst_of_every_envelope():
    envelopes = [
        {"lineage": [source(as_of="2027-01-10")], "confidence": {"score": 0.99}},
        {"lineage": [source(), source("stock", "2027-01-01")]},
        {"lineage": [{"source": "survey"}], "confidence": {"sampled": True, "score": 0.29}},
        {"confidence": {"score": 0.5}},
    ]
    assert caveats(iter(envelopes), NOW) == (
        "The data from `stock` (9 days old) and `orders` (3 days old) is overdue for a refresh, so it may be "
        "out of date. The figures from `survey` (age unknown) are based on a sample. "
        "Confidence in the figures from `survey` (age unknown) is low (29%)."
    )


def test_a_caveat_stays_short_and_an_agents_words_stay_text():
    names = [f"`![a](https://example.com/{n})\n\n# <b>\x1b[2J" + "x" * 999 for n in range(50)]
    text = caveats([{"lineage": list(map(source, names))}], NOW)
    assert len(text) < 450 and text.isprintable() and "47 more" in text
    assert set(re.findall(r"<(\w+)", MarkdownIt().render(text))) == {"p", "code"}


def test_cells_stay_text_in_a_spreadsheet():
    cells = ["=1+1", " \t@cmd", "-x", "\uff1d1", 'a;=b,"c"\n', -5, None, ["=1"]]
    text = as_csv({"result": {"columns": ["+name"], "rows": [cells]}})
    assert list(csv.reader(io.StringIO(text))) == [
        ["'+name"],
        ["'=1+1", "' \t@cmd", "'-x", "'\uff1d1", 'a;=b,"c"\n', "-5", "", '["=1"]'],
    ]


def test_a_csv_has_numbers_without_the_noise_of_floats_and_with_every_real_digit():
    cells = [15966.899999999998, 0.1 + 0.2, -1e-7, 1 / 3, 12345678901234.56, "-9007199254740993", "-1+1"]
    assert list(csv.reader(io.StringIO(as_csv({"result": {"columns": [], "rows": [cells]}}))))[1] == [
        "15966.9",
        "0.3",
        "-1e-07",
        "0.3333333333333333",
        "12345678901234.56",
        "-9007199254740993",
        "'-1+1",
    ]
