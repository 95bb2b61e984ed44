"""A scan: plan it, work through its chunks, merge their pieces."""
