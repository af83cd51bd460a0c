"""Holds a survey to what the user expects and has accepted. Like diagnosis, it is a pure function of a snapshot."""
