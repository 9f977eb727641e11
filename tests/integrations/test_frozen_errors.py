"""An error that forbids setting its attributes passes through our blocks as it was raised."""

from dataclasses import dataclass

import pytest

from memstore import Store
from tests.integrations.runners import CALL, grant
from tests.integrations.support import require


@dataclass(frozen=True)
class Declined(Exception):
    code: int


def refund(order: str) -> str:
    raise Declined(402)


def test_a_toolset_around_ours_catches_the_tools_own_error(tmp_path):
    require("pydantic_ai")
    from pydantic_ai import Agent, WrapperToolset
    from pydantic_ai.models.test import TestModel

    from memstore.integrations.pydantic_ai import guarded_toolset

    class Catching(WrapperToolset):
        async def call_tool(self, *args):
            try:
                return await super().call_tool(*args)
            except Declined as error:
                return f"declined {error.code}"

    with Store(tmp_path / "store.db") as store:
        grant(store, "a")
        tools = guarded_toolset([store.agent("bot").guard(target_resource="orders/a", **CALL)(refund)], store)
        assert "declined 402" in Agent(TestModel(), toolsets=[Catching(tools)]).run_sync("Hello").output


def test_it_leaves_an_attributed_block(tmp_path):
    with Store(tmp_path / "store.db") as store, pytest.raises(Declined), store.attributed(by="ines"):
        refund("a")
