"""Loopback servers that speak each service's protocol. Every text in them is model-written."""
