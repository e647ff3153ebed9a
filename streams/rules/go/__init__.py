"""How Go reads text, where upstream leans on its standard library."""
