"""Istio, with sidecars or in ambient mode."""
