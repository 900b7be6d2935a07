"""The pictures, as matplotlib figures."""
