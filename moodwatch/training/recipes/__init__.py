"""Published systems, built from shared parts. `catalogue.py` names them."""
