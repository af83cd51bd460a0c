"""OpenYurt, whose edge nodes reach the API server through a local cache called the hub."""
