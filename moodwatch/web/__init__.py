"""HTTP: metrics, health, the page and its JSON API."""
