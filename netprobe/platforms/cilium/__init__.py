"""Cilium. Written from its documentation, and not run."""
