"""What the installed servers say today goes through the comparison that `make test` makes with recordings.

No two replies of a server are alike, since they hold ids and times. So each is taken once, and replayed both ways.
"""

from contextlib import contextmanager

import gateway
import pytest
from comparing import assert_no_faults, comparing, proxy_front, showing
from real_traffic import client_for, real_cases, recognition_routes
from traffic import with_causes

pytestmark = pytest.mark.live

DIALECTS = ["chat", "responses", "messages"]
SCENES = ("plain", "cut", "call", "wrong-type")


@contextmanager
def started(server, request):
    """A client, the name of a model, and the dialects that the server speaks."""
    if server == "ollama":
        with client_for(request.getfixturevalue("ollama")) as client:
            yield client, "smollm2", [*DIALECTS, "ollama"]
    elif server == "llamacpp":
        with client_for(request.getfixturevalue("llamacpp_granite")) as client:
            yield client, "granite", DIALECTS
    else:
        models = {gateway.MODEL: gateway.translating(request.getfixturevalue("llamacpp_granite"))}
        with gateway.litellm_server(models) as url, client_for(url, gateway.KEY) as client:
            yield client, gateway.MODEL, DIALECTS


@pytest.mark.parametrize("server", ["llamacpp", "ollama", "litellm"])
def test_the_proxy_changes_only_what_it_may(server, request):
    with started(server, request) as (client, model, dialects):
        routes, cases = recognition_routes(client, model), list(real_cases(client, model, dialects, SCENES))
    assert {case.answer.status for case in cases if "/cut/" in case.name} == {200}
    cases = [showing(with_causes(case, server == "ollama"), shown) for case in cases for shown in (False, True)]
    for known in (routes, None):
        with comparing(proxy_front, known) as comparison:
            assert_no_faults(comparison, cases)
