"""Calico: its pod network, and its own kinds of policy."""
