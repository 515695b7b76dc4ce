"""Pictures in messages, and avatars."""

import io
import json
import zipfile

import pytest
from PIL import Image

from clanka_client.errors import ClankaError
from clankad.errors import BadInput
from clankad.memory.pictures import to_jpeg
from tests.exports import picture
from tests.scripted import Status, keep_everything
from tests.soul.test_character_cards import V2
from tests.soul.test_character_cards import picture as card_picture
from tests.world import eventually

CAPTION = "A sign that reads I have diabetes, in Zanzibar."


def show(world, text="Look at this."):
    world.model.will("caption", CAPTION)
    return world.say(text, picture=world.nova.upload_picture(picture())["picture"])["message_turn"]


def has_picture(request):
    return "image_url" in str(request)


def count_of_pictures(world):
    with world.open_database() as db:
        return db.execute("SELECT count(*) FROM pictures").fetchone()[0]


def test_a_photo_is_turned_upright_made_small_and_loses_its_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "Taken at home"
    made = to_jpeg(picture(size=(4000, 2000), kind="JPEG", exif=exif))
    assert (Image.open(io.BytesIO(made)).size, b"home" in made) == ((784, 1568), False)


@pytest.mark.parametrize(
    "data", [b"", b"<svg onload='alert(1)'/>", picture()[:60], picture(kind="TIFF")], ids=range(4)
)
def test_what_is_no_picture_is_refused(data):
    with pytest.raises(BadInput, match="not a JPEG, PNG, WebP or GIF"):
        to_jpeg(data)


def test_a_picture_reaches_the_model_and_its_caption_is_found_but_is_not_the_users_words(world, model):
    model.default["reflect"] = keep_everything
    turn = show(world)
    assert model.last_chat[-1]["content"][1]["image_url"]["url"].startswith("data:image/jpeg;base64,")
    assert Image.open(io.BytesIO(world.nova.picture(turn))).size == (64, 48)
    assert next(world.nova.exchanges())["caption"] == CAPTION
    found = world.nova.search("zanzibar")[0]
    assert (found["role"], found["speaker"]) == ("other", "Picture")
    world.say("What does it say?")
    assert has_picture(model.last_chat[-1]) and CAPTION in model.last_chat[1]["content"]
    assert "diabetes" not in model.sent("reflect")[-1]["messages"][-1]["content"]
    world.nova.sleep()
    world.say("Do you recall the sign in Zanzibar?")
    assert "showed you a picture" in model.last_chat[-1]["content"]
    assert "diabetes" not in str(world.memories())
    world.assert_sound()


def test_a_model_that_cannot_see_says_so_and_the_chat_goes_on(world, model):
    show(world)
    model.guard = lambda request: (
        has_picture(request) and Status(400, {"error": "image input is not supported"})
    )
    world.say("Another model answers this.")
    with pytest.raises(ClankaError, match="can't see pictures"):
        world.nova.say("And this?", picture=world.nova.upload_picture(picture())["picture"])
    world.say("Never mind.")
    assert world.turns()[-3:] == ["And this?", "Never mind.", "I hear you."]


def test_the_built_in_model_refuses_a_picture_before_anything_is_stored(world):
    world.configure(model=None)
    answer = world.post("messages", text="Look.", picture=world.nova.upload_picture(picture())["picture"])
    assert (answer.json()["code"], world.turns()) == ("model_cannot_see", [])


@pytest.mark.long
@pytest.mark.parametrize("phrase", ["zanzibar", "look at this"])
def test_a_picture_is_erased_with_its_caption_or_its_message_in_backups_too(world, phrase):
    show(world)
    backup = world.nova.back_up()
    assert len(world.nova.forget(phrase)["matches"]["pictures"]) == 1
    world.confirm(world.nova.forget, phrase)
    assert (count_of_pictures(world), "anzibar" in world.decrypted()) == (0, False)
    with world.open_database(backup["path"]) as db:
        assert db.execute("SELECT * FROM pictures").fetchall() == []
    world.assert_sound()


@pytest.mark.long
def test_a_forgotten_picture_leaves_its_copies_and_a_backup_from_before_its_caption(world, model, tmp_path):
    model.will("caption", Status(500, "out of memory"))
    world.configure(jobs={"retry_seconds": 600})
    turn = world.nova.say("Look.", picture=world.nova.upload_picture(picture())["picture"])["message_turn"]
    assert "out of memory" in eventually(lambda: world.nova.state()["job_error"])
    backup = world.nova.back_up()
    world.nova.export(tmp_path / "all.jsonl")
    model.will("caption", CAPTION)
    world.nova.retry_jobs()
    world.settle()
    world.nova.edit_message(turn, "Look here.")
    assert (next(world.nova.exchanges())["caption"], count_of_pictures(world)) == (CAPTION, 2)
    world.confirm(world.nova.forget, "zanzibar")
    world.nova.import_file((tmp_path / "all.jsonl").read_bytes(), "copy")
    assert count_of_pictures(world) == 0
    with world.open_database(backup["path"]) as db:
        assert db.execute("SELECT * FROM pictures").fetchall() == []


@pytest.mark.long
def test_an_edit_keeps_the_picture_and_an_export_carries_it(world, tmp_path):
    turn = world.nova.edit_message(show(world), "See this.")["message_turn"]
    world.settle()
    world.nova.export(tmp_path / "all.jsonl")
    world.nova.export(tmp_path / "all.md", markdown=True)
    assert "![A picture](data:image/jpeg;base64," in (tmp_path / "all.md").read_text()
    vega = world.client.companion(world.client.create("Vega")["id"])
    vega.import_file((tmp_path / "all.jsonl").read_bytes())
    [moved] = [each["id"] for each in vega.turns() if each["has_picture"]]
    assert vega.picture(moved) == world.nova.picture(turn)


@pytest.mark.long
def test_the_terminal_attaches_a_picture_to_the_next_message(world, tmp_path):
    (tmp_path / "my cat.png").write_bytes(picture())
    lines = f"/attach {tmp_path}/none.png\n/attach '{tmp_path}/my cat.png'\nMy cat.\nNice?"
    assert "No such file" in world.cli("chat", stdin=lines, status=1).stderr
    assert [each["message"]["has_picture"] for each in world.nova.exchanges()] == [False, True]


def charx_with_icon():
    icon = {"type": "icon", "name": "main", "uri": "embeded://assets/main.png"}
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("card.json", json.dumps(V2 | {"data": V2["data"] | {"assets": [icon]}}))
        archive.writestr("assets/main.png", picture())
    return out.getvalue()


def test_a_cards_picture_is_its_avatar_until_the_user_chooses_another(world):
    for name, card in (("Png", card_picture(chara=V2)), ("Charx", charx_with_icon())):
        companion = world.client.companion(world.client.create_from_card(name, card)["id"])
        before = companion.avatar()
        companion.set_avatar(picture("red"))
        assert companion.avatar() != before
    companion.set_avatar(None)
    assert companion.state()["avatar"] is None
