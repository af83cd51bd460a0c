"""The objects of an installation: those that `netprobe install` applies, and those that the aggregator keeps."""
