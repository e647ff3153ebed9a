"""The stream processor. Internal: the public surface is listed in docs/compatibility.md."""
