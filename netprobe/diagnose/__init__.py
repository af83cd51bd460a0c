"""Names the causes. Diagnosis is a pure function of a snapshot, so any incident can be replayed."""
