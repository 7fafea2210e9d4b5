"""Sources, the file reader, the poller and the Kafka publisher."""
