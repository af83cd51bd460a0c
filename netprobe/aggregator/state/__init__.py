"""What the aggregator knows: recent results, open findings and the incident timeline."""
