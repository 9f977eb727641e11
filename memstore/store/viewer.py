"""Reads for a screen that a person looks at."""

from memstore.admission.decision import Mode
from memstore.model.fields import StoredMemory
from memstore.recall.results import Recall
from memstore.store import lazy, reading
from memstore.store.agent import Agent, Handle, require_agent
from memstore.store.engine import Engine
from memstore.store.reading import Filter
from memstore.store.session import Principal


class Viewer:
    """`Store.viewer`: the host's `get`, `list`, `recall` and `history`, which withhold in every mode.

    What was written while the mode was `off` has not been scanned, so none of it is known to be a value.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._principal = engine, Principal(mode=Mode.ENFORCE)
        gated = Handle()
        gated._engine, gated._principal = self._engine, self._principal
        self.get = gated.get
        self.list = gated.list
        self.recall = gated.recall

    def history(self, id: str, *, namespace: str | None = None) -> list[StoredMemory]:
        return reading.history(self._engine, self._principal, id, namespace)

    def classes(self) -> tuple[str, ...]:
        """The built-in ones, and those of the store's rules."""
        with self._engine.reading() as session:
            return tuple(session.configuration.classes)

    def withhold(self, text: str) -> str:
        """Other text, such as a grant's recipient, with a marker for each value that the store would find."""
        return self._engine.judge(self._engine.configuration).inspector.withhold(text)

    def recall_as(self, agent: Agent, query: str, k: int = 5) -> Recall:
        """The hits, scores, actions and reasons that this agent would get, with every value withheld.

        A hit's `withheld` says whether the agent too would miss a value. The host's `preview` is logged.
        """
        principal = require_agent(agent)._principal
        return lazy.recalling.recall(
            self._engine, principal, query, k, None, Filter(None, None, None), preview=True
        )
