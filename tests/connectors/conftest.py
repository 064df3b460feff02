from tests.fleet.conftest import ann, bob, desk, site  # noqa: F401
