"""`./run bench`: Aftercommit and its peers in turn, on the same private servers."""
