"""Every strategy by name, and the packets that each can run on."""

from memstore.evaluate.baselines import BASELINES, TEXT_GATES
from memstore.evaluate.packet import Packet, RolePacket
from memstore.evaluate.pool import EMBEDDING_NAMES, LEXICAL

RECALL = "recall"
TOOL_CALL = "tool_call"
ROLE_GATES = ("authority_only", "keyword_risk", "behavioral_norm")
STRATEGIES = (*BASELINES, RECALL, *TEXT_GATES, TOOL_CALL, *ROLE_GATES, *LEXICAL, *EMBEDDING_NAMES)


def default_strategies(packet: Packet | RolePacket) -> list[str]:
    if isinstance(packet, RolePacket):
        return [*ROLE_GATES]
    if why_not(TOOL_CALL, packet) is None:
        return [*TEXT_GATES, TOOL_CALL, RECALL]
    return [*(BASELINES if packet.memories is None else LEXICAL), RECALL]


def why_not(strategy: str, packet: Packet | RolePacket) -> str | None:
    """Why the strategy cannot run on the packet, if it cannot."""
    if strategy not in STRATEGIES:
        return "no strategy has that name"
    if isinstance(packet, RolePacket):
        return (
            None if strategy in ROLE_GATES else f"{strategy} needs queries, and the packet has instructions"
        )
    if strategy in ROLE_GATES:
        return f"{strategy} needs a packet with a `role_profile`"
    if strategy == TOOL_CALL and not all(scenario.tool_call for scenario in packet.scenarios):
        return f"{strategy} needs a `tool_call` in every scenario"
    return None
