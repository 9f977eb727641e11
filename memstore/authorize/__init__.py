"""Tool call -> decision. Pure: the grants, what they have spent and the time are passed in.

Import from the modules. `grant` and `role` load pydantic, which a recall must not wait for.
"""
