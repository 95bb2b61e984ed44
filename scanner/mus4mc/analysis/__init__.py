"""Jobs beside a scan, on the same engines and readers."""
