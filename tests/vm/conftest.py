"""The `guest` fixture. A module lists its configurations in GUESTS, and each boots once for all its tests."""

import pytest

from harness.vm import Guest, debian


def pytest_generate_tests(metafunc):
    if "guest" in metafunc.fixturenames:
        configs = metafunc.module.GUESTS
        names = [config.architecture.debian for config in configs]
        metafunc.parametrize("guest", configs, ids=names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def guest(request, tmp_path_factory):
    if reason := debian.obstacle(request.param.architecture):
        pytest.skip(reason)
    guest = Guest(request.param, tmp_path_factory.mktemp("guest"))
    yield guest
    guest.close()
