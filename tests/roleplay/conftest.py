import pytest

from tests.roleplay.playing import script


@pytest.fixture(autouse=True)
def scripted_for_stories(model):
    script(model)
