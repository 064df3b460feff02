import sys

import pytest

from trunkline import ConfigError
from trunkline.config.imports import import_object
from trunkline.hub.config import load_config

GOOD = """\
model: {base_url: "http://localhost:11434/v1", name: llama3.2, api_key: none}
agents:
  - url: https://agents.example.com/orders
    auth: {type: bearer, token: "${ORDERS_TOKEN}"}
    share: [identity, history]
assistant:
  instructions: Café rules. Never say $${HOME}. ${TONE:-Be kind.}
routing:
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, encoding, newline):
    monkeypatch.setenv("ORDERS_TOKEN", "a: b #c")
    (file := tmp_path / "hub.yaml").write_text(GOOD, encoding=encoding, newline=newline)

    config = load_config(file)

    assert config.agents[0].auth.token.get_secret_value() == "a: b #c"
    assert config.assistant.instructions == "Café rules. Never say ${HOME}. Be kind."
    assert config.database_url == f"sqlite:///{tmp_path}/trunkline.db"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("auth: {mode: none}\nagnets: []", "line 2: agnets: unknown key. Did you mean 'agents'?"),
        (
            "agents:\n  - url: http://a.example\n    autoroute: no",
            "line 3: agents[0].autoroute: unknown key. Did you mean 'auto_route'?",
        ),
        ("agents: &all [*all]", "line 1: this is not valid YAML: this holds an alias of itself"),
        (r'"\ud800": 1', "unknown key"),
        ("delegation:\n  timeout: soon", "line 2: delegation.timeout: this should be a number"),
        ("agents:\n  - name: orders", "line 2: agents[0]: an agent needs either a url or an import"),
        (
            "agents:\n  - url: ${NOT_SET_ANYWHERE}",
            "line 2: agents[0].url: the environment variable NOT_SET_ANYWHERE is not set",
        ),
        ("agents: []\nagents: []", "line 2: this is not valid YAML: the key 'agents' appears twice"),
        ("agents:\n\t- url: x", "indent with spaces"),
        ("network: {allow: [10.0.0.0/99]}", "network.allow: '10.0.0.0/99' is not a range or a host"),
        ("agents: [{url: 'http://a.example', secret: s, share: []}]", "share needs identity"),
        ("model: gpt-5", "model: write it as PROVIDER:NAME"),
        ("- url: http://a.example", "this should be a set of `key: value` lines"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(tmp_path, text, said):
    (file := tmp_path / "hub.yaml").write_text(text)

    with pytest.raises(ConfigError) as caught:
        load_config(file)

    assert str(caught.value).startswith(str(file)) and said in str(caught.value)


@pytest.mark.parametrize("registry", ["[1]", "{orders: x}", '{"orders": 5}'])
def test_a_bad_agent_registry_is_named(monkeypatch, tmp_path, registry):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AGENT_REGISTRY", registry)

    with pytest.raises(ConfigError, match="AGENT_REGISTRY"):
        load_config()


def test_an_import_gives_the_file_that_it_names_whatever_else_has_that_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    names = ["north/twin.py", "south/twin.py", "calendar.py"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"agent = [{name!r}]")

    assert [import_object(f"{name}:agent", tmp_path)[0] for name in names] == names
    assert import_object("calendar:agent", tmp_path) is import_object("calendar.py:agent", tmp_path)
    with pytest.raises(ConfigError, match="no file"):
        import_object("json.py:loads", tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("agents:\n  - url:\xa0https://a.example", "no-break space"), ("```yaml\n", "remove the ```")],
)
def test_what_pasting_leaves_in_a_config_is_named(tmp_path, text, cause):
    (file := tmp_path / "hub.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=cause):
        load_config(file)
