"""An agent's confined handle."""

from memstore.admission.decision import Mode
from memstore.store.authority import AgentAuthority
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal


class Agent(AgentAuthority):
    """Made by `Store.agent`. It confines a model that calls tools, not hostile Python in the same process."""

    def __init__(self, engine: Engine, principal: Principal) -> None:
        self._engine = engine
        self._principal = principal

    @property
    def name(self) -> str:
        return self._principal.name

    @property
    def namespace(self) -> str:
        return self._principal.namespace

    @property
    def clearance(self) -> frozenset[str]:
        return self._principal.clearance

    @property
    def mode(self) -> Mode:
        """The handle's own mode, or else the store's."""
        with self._engine.reading() as session:
            return session.mode_for(self._principal)

    def __repr__(self) -> str:
        return f"Agent({self.name!r}, namespace={self.namespace!r})"
