"""Which server is found at a URL, and which of its models a name stands for."""

import inspect
import pkgutil
from importlib import import_module

import pytest
from builders import serving

from vocabaudit import VocabauditError, servers
from vocabaudit.servers import Server, connect

OLLAMA = {"/api/version": {"version": "0.1"}}
TGI = {"/info": {"router": "text-generation-router", "model_id": "org/name"}}


def answering(routes):
    return serving(lambda request: (200, routes[request.path]) if request.path in routes else (404, {}))


def listing(owner, **fields):
    return {"/v1/models": {"data": [{"id": "m", "owned_by": owner, **fields}]}}


def test_every_server_is_in_the_registry():
    modules = [import_module(f"{servers.__name__}.{found.name}") for found in pkgutil.iter_modules(servers.__path__)]
    classes = {value for module in modules for _, value in inspect.getmembers(module, inspect.isclass)}
    assert {value for value in classes if issubclass(value, Server)} - {Server} == set(servers.SERVERS)


@pytest.mark.parametrize(
    ("routes", "kind", "id_options"),
    [
        (listing("llamacpp") | OLLAMA, "llama.cpp", {"logprobs", "top_logprobs"}),
        (listing("vllm") | TGI, "vLLM", {"return_token_ids"}),
        (listing("sglang") | OLLAMA, "SGLang", {"return_token_ids"}),
        (listing("library") | OLLAMA, "Ollama", set()),
        (listing("someone") | TGI, "TGI", {"return_token_ids"}),
        (listing("someone"), "OpenAI-compatible server", {"return_token_ids"}),
    ],
)
def test_a_server_is_recognised_by_its_owner_before_its_routes(routes, kind, id_options):
    with answering(routes) as url, connect(url) as server:
        assert (server.kind, server.model) == (kind, "m")
        assert set(server.token_id_options()) == id_options
        assert server.audit_runs_model == (kind == "OpenAI-compatible server")


def test_tgi_with_no_list_takes_the_name_from_its_info():
    with answering(TGI) as url, connect(url) as server:
        assert server.model == "org/name"


def test_the_base_of_ollamas_own_api_leads_to_its_root():
    with answering(listing("library") | OLLAMA) as url, connect(f"{url}/api") as server:
        assert (server.kind, server.url) == ("Ollama", f"{url}#m")


def test_a_gateway_may_keep_its_routes_directly_under_its_prefix():
    with answering({"/team/models": [{"id": "m"}]}) as url, connect(f"{url}/team") as server:
        assert (server.model, server.api) == ("m", "")


def test_an_endpoint_with_no_list_needs_a_name():
    with answering({}) as url:
        with connect(f"{url}#mine") as server:
            assert (server.model, server.api) == ("mine", "/v1")
        with pytest.raises(VocabauditError, match="No model server was recognised"), connect(url):
            pass


def test_llama_cpp_takes_an_alias_from_a_user_and_any_name_from_a_client():
    with answering(listing("llamacpp", meta={}, aliases=["short"])) as url:
        with connect(f"{url}#short") as server:
            assert server.model == "short"
        with connect(url, "whatever") as server:
            assert server.model == "m"
        with pytest.raises(VocabauditError, match="no model 'whatever'"), connect(f"{url}#whatever"):
            pass


def test_a_llama_cpp_router_needs_a_listed_name():
    with answering(listing("llamacpp")) as url, pytest.raises(VocabauditError, match="no model"), connect(url, "other"):
        pass
