import zipfile
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from clankad.archive import format_detection
from clankad.archive.formats.items import Message
from clankad.errors import BadFile, TooLarge
from tests.exports import as_json, chatgpt
from tests.properties.drawing import PLACES, cut, damaged, made_of, tries, zipped


def texts(chunks):
    return [item.text for item in format_detection.read(iter(chunks), "upload") if isinstance(item, Message)]


@tries(60)
@given(
    st.lists(made_of("a", "é", "🎈", "\r\n", "\u2028", '"'), min_size=1, max_size=3),
    st.integers(0, 3),
    PLACES,
)
def test_an_export_gives_the_same_messages_however_it_is_zipped_and_cut_into_chunks(said, depth, places):
    data = b"\xef\xbb\xbf" + as_json([chatgpt("c", *said)], ensure_ascii=False)
    for _ in range(depth):
        data = zipped("conversations.json", data)
    assert texts(cut(data, places)) == said


METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2)


@tries(100)
@given(st.one_of(damaged(zipped("a.md", b"I keep bees.", method)) for method in METHODS))
def test_a_damaged_zip_never_gives_words_that_were_not_in_it(data):
    with suppress(BadFile, TooLarge):
        assert texts([data]) in ([], ["I keep bees."])
