#!/bin/sh
# Runs a moodwatch command against a throwaway broker: with-broker.sh moodwatch demo
set -eu
here=$(dirname "$0")
port=${KAFKA_PORT:-9192}
"$here/start.sh" --fetch
data=$(mktemp -d)
"$here/start.sh" "$data" "$port" $((port + 1)) >"$data/kafka.log" 2>&1 &
broker=$!
trap 'kill -9 $broker 2>/dev/null || :; wait $broker 2>/dev/null || :; rm -rf "$data"' EXIT
trap 'exit 130' INT TERM

echo "Starting Kafka on 127.0.0.1:$port ..." >&2
until grep -qs "Kafka Server started" "$data/kafka.log"; do
  kill -0 $broker 2>/dev/null || { cat "$data/kafka.log" >&2; exit 1; }
  sleep 1
done
"$@" --broker "127.0.0.1:$port"
