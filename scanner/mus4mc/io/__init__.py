"""Files as bytes: reading, writing whole or not at all, tables and compression."""
