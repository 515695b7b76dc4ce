"""tests/model/test_real.py takes up the offer, with the real model."""

import pytest

from clanka_client.errors import ClankaError


def offers(world, *texts):
    return [notice for text in texts for notice in world.say(text)["notices"] if "clanka embedder" in notice]


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (
            [
                "Hoy he ido al mercado con mi hermana",
                "Compramos unas flores para la abuela",
                "Y ahora estoy en casa",
            ],
            "Spanish",
        ),
        (["今日は市場に行きました", "花を買いました", "もう家にいます"], "Japanese"),
        (["I went to the market", "We had a café con leche y un churro", "lol ok"], None),
    ],
)
def test_another_language_is_noticed_and_the_multilingual_embedder_is_offered_once(world, texts, language):
    world.configure(embedder={"enabled": True})
    assert [language in notice for notice in offers(world, *texts)] == ([True] if language else [])
    assert world.nova.state()["unsupported_language"] == language
    world.client.use_embedder("english")
    assert world.nova.state()["unsupported_language"] is None


def test_a_failed_download_changes_nothing(world, monkeypatch):
    monkeypatch.setattr("clankad.companion.language_offer.MULTILINGUAL_EMBEDDER", "nobody/nothing")
    before = world.home.config.read_text()
    with pytest.raises(ClankaError, match=r"Nothing was changed\. Can't download"):
        world.client.use_embedder("multilingual")
    assert world.home.config.read_text() == before
