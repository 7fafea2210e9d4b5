"""Incidents, release verdicts, topics, rising phrases and notifications."""
