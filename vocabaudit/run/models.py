"""Makes sure that the upstream answers, and finds the name of the model that an agent should ask for."""

from contextlib import closing
from dataclasses import dataclass, field
from http import HTTPStatus

from ..servers.address import Address
from ..servers.connection import Connection, RefusedError, UnavailableError
from ..servers.listing import choose_model, fetch_models


@dataclass(frozen=True, slots=True)
class Offer:
    """What the upstream serves."""

    model: str | None  # the one named after `#`, or the only one
    names: tuple[str, ...] = ()  # all that it lists
    requests: int = field(default=0, compare=False)  # that it took to find this out


def ask_upstream(address: Address, agent_has_key: bool) -> Offer:
    """Raises VocabauditError if no request of the agent's could succeed. It sends no chat request."""
    with closing(Connection(address)) as connection:
        try:
            models = fetch_models(connection).models
        except RefusedError:  # it is there, and need not list its models
            models = {}
        except UnavailableError as error:
            wants_key = error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
            # A key may be good for chat alone. Its user shows that by naming the model.
            may_chat = agent_has_key or (connection.has_key and address.model)
            if not (wants_key and may_chat):
                raise
            models = {}
    if models and (address.model or len(models) == 1):
        return Offer(choose_model(address.root, models, address.model).name, tuple(models), connection.requests)
    return Offer(address.model or None, tuple(models), connection.requests)
