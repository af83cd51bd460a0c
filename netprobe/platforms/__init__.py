"""All that netprobe knows of particular products: one module or package for each, in one of the roles in `base`.

Other packages come in only through `registry`, and agents through `agent_registry`. Nothing here does I/O. Of a
product, agents get only its `agent.py`, which may use just the standard library and `model`. So every `__init__.py`
here imports nothing.
"""
