"""What the built-in profiles cover, and what their number must not break."""

from vocabaudit import load_profile
from vocabaudit.codec.word import WordSpelling, catalog_sentinels
from vocabaudit.models import BUDGET
from vocabaudit.servers import discovery
from vocabaudit.tokenizer import catalog
from vocabaudit.tokenizer.token_names import is_plain


def test_every_reference_family_has_a_built_in_name(reference):
    families = {path.name for path in reference.iterdir() if path.is_dir()}
    under_a_shorter_name = {"laguna-s-2.1", "mistral-tekken"}
    assert families - {*catalog.names(), *catalog.ALIASES} == under_a_shorter_name


def test_a_servers_placeholders_are_high_and_the_server_is_no_model():
    assert {marker.text: marker.severity for marker in load_profile("llama.cpp").markers}["<__media__>"] == "high"
    assert not {"llama.cpp", "sglang"} & {profile.name for profile in catalog.models()}


def test_the_only_plain_html_among_the_markers_is_the_start_and_end_token():
    markers = [marker for profile in catalog.load_all() for marker in profile.markers if marker.kind != "character"]
    assert {marker.text for marker in markers if is_plain(marker.text)} == {"<s>", "</s>"}


def test_every_marker_has_a_sentinel_of_its_own():
    spelling = WordSpelling([])
    assert all(spelling.decode(sentinel) == marker for marker, sentinel in catalog_sentinels().items())


def test_a_server_can_be_asked_about_every_family_of_tokens_within_the_budget():
    assert len(discovery.families()) < BUDGET
