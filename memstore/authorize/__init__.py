"""Decides whether an agent may make a tool call.

A call is reduced to five fields (`call`, `tool`), and `decide` holds it against the host's grants (`grant`,
`issuer`) and the agent's role (`role`). The grants, what they have spent and the time are all passed in, so
a decision can be tested with no database. `store/calls.py` gathers them and logs the answer.

Import from the modules themselves: most of them load pydantic, which a recall must not wait for.
"""
