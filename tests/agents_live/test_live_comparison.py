"""Each real agent's requests, word for word and with all their headers, go directly and through the proxy."""

import pytest
from agent_traffic import AGENTS, agent_cases
from comparing import assert_no_faults, comparing, markers_in, proxy_front


@pytest.fixture(scope="module")
def comparison():
    with comparing(proxy_front) as started:
        yield started


@pytest.mark.parametrize("agent", AGENTS)
def test_the_proxy_changes_nothing_but_the_markers(workspace, comparison, agent):
    cases = agent_cases(agent, workspace)
    assert any(markers_in(case.request) for case in cases)
    assert_no_faults(comparison, cases)
