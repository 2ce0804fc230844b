"""What the built-in profiles cover, and what their number must not break."""

from vocabaudit import Codec, load_profile
from vocabaudit.core.profile import marker_texts
from vocabaudit.tokenizer import catalog


def test_every_reference_family_has_a_built_in_name(reference):
    families = {path.name for path in reference.iterdir() if path.is_dir()}
    under_a_shorter_name = {"laguna-s-2.1", "mistral-tekken"}
    assert families - {*catalog.names(), *catalog.ALIASES} == under_a_shorter_name


def test_a_servers_placeholders_are_high_and_the_server_is_no_model():
    assert {marker.text: marker.severity for marker in load_profile("llama.cpp").markers}["<__media__>"] == "high"
    assert not {"llama.cpp", "sglang"} & {profile.name for profile in catalog.models()}


def test_every_marker_has_a_sentinel_of_its_own():
    writer, reader = Codec(catalog.load_all(), spelling="word"), Codec("smollm2", spelling="word")
    for marker in marker_texts(catalog.load_all()):
        sentinel = writer.encode(marker)
        assert reader.decode(sentinel) == marker != sentinel
