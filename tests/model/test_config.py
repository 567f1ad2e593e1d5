import pytest

from herdbook.model.config import DEFAULT_CONFIG, Config, Profile, load_config, load_yaml
from herdbook.model.errors import UnsupportedError

PATH = ".herdbook/config.yaml"


@pytest.mark.parametrize("data", [DEFAULT_CONFIG, b"", b"---\n# nothing yet\nsync:\n"])
def test_defaults(data):
    assert load_config(PATH, data) == (Config(), [])


def test_an_elefante_config_loads():
    data = b'version: "0.1"\ndefault_profile: null\nsync:\n  push: async\n  poll_interval_s: 5\n'
    assert load_config(".elefante/config.yaml", data)[0].sync.poll_interval_s == 5


def test_a_newer_format_is_refused_before_its_settings_are_judged():
    with pytest.raises(UnsupportedError, match="Upgrade"):
        load_config(PATH, b"format: 2\nsync: never\n")


@pytest.mark.parametrize(
    "data", [b"\xff", b"format: one", b"sync: [", b"sync: *a", b"sync:\n  timeout_s: 0"]
)
def test_a_bad_config_is_named_and_the_defaults_hold(data):
    config, [fault] = load_config(PATH, data)
    assert config == Config()
    assert PATH in fault


def test_a_mistake_costs_only_its_own_setting():
    data = b"write_to: project\nsync:\n  timeout_s: 3o\n  poll_interval_s: 5\ncompile: [\n"
    config, faults = load_config(PATH, data)
    assert (config.write_to, config.sync.timeout_s, config.sync.poll_interval_s) == (
        "project",
        30,
        5,
    )
    assert "timeout_s" in faults[0]
    assert "compile" in faults[1]


def test_a_newer_format_is_refused_in_a_file_that_cannot_be_read():
    with pytest.raises(UnsupportedError):
        load_config(PATH, b"format: 2\n[section]\n")


@pytest.mark.parametrize("aliases", [b"[a/b, c]", b"a/b, c"])
def test_a_profile_lists_its_names(aliases):
    profile = load_yaml("profiles/shop.yaml", b"name: shop\naliases: " + aliases, Profile)
    assert profile.names() == ["shop", "a/b", "c"]
