"""All that netprobe knows of particular products: one module or package for each, behind the classes in `base`.

Other packages come in only through `registry`, or through `agent_registry` if they run in an agent. Nothing here does
I/O. An agent gets only a product's `agent.py`, so that uses the standard library and `model` alone, and every
`__init__.py` here imports nothing.
"""
