"""The rules of the NodeResourceTopology scheduler plugin."""
