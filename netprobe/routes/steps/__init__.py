"""Judges each kind of step in a call's route."""
