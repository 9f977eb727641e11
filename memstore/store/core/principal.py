"""Who is calling, and how far they reach. Only the host makes one."""

from dataclasses import dataclass

from memstore import namespaces
from memstore.admission.decision import Mode
from memstore.errors import PermissionDenied
from memstore.record import HOST


@dataclass(frozen=True, slots=True)
class Principal:
    name: str = HOST
    namespace: str = namespaces.DEFAULT
    # None follows the store.
    mode: Mode | None = None
    clearance: frozenset[str] = frozenset()

    @property
    def is_host(self) -> bool:
        return self.name == HOST

    @property
    def reach(self) -> str:
        """The namespace that holds everything this principal can see."""
        return namespaces.ROOT if self.is_host else self.namespace

    def resolve(self, namespace: str | None) -> str:
        """The one namespace that a call names."""
        if namespace is None:
            return self.namespace
        if namespace == namespaces.ROOT and self.is_host:
            return namespace
        if not namespaces.contains(self.reach, namespaces.check_namespace(namespace)):
            raise PermissionDenied(
                f"this agent is confined to the namespace {self.namespace} and those below it"
            )
        return namespace

    def resolve_tree(self, namespace: str | None) -> str:
        """As `resolve`, for a call that also covers what is below. `/` is everything within reach."""
        return self.reach if namespace == namespaces.ROOT else self.resolve(namespace)
