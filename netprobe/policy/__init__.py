"""Who may reach whom: Kubernetes' own policies, and how their answers combine with those of the platforms."""
