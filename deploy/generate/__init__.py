"""Generates the deployment files. The dashboards need the Grafana Foundation SDK, from the dev extra."""
