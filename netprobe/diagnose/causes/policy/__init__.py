"""Faults of network policies and service meshes."""
