#!/bin/sh
# Runs one Apache Kafka broker (KRaft) on loopback, in the foreground. Needs Java 17+ and Maven.
# Usage: start.sh [DATA_FOLDER [PORT [CONTROLLER_PORT]]], or start.sh --fetch to only download it.
# Lines in KAFKA_PROPERTIES add to the broker's settings, or replace them.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
cache=$here/../../.kafka
data=${1:-$cache/data}
port=${2:-9092}
controller_port=${3:-9093}

if ! cmp -s "$here/pom.xml" "$cache/jars/pom.xml"; then
  command -v mvn >/dev/null || { echo "Kafka needs Java 17+ and Maven; on Debian: apt-get install maven" >&2; exit 1; }
  rm -rf "$cache/jars"
  mvn --quiet --batch-mode --file "$here/pom.xml" -DoutputDirectory="$cache/jars" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
  cp "$here/pom.xml" "$cache/jars/pom.xml"
fi
[ "$data" != --fetch ] || exit 0

mkdir -p "$data"
cat >"$data/server.properties" <<PROPERTIES
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$controller_port
log.dirs=$data/logs
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
${KAFKA_PROPERTIES:-}
PROPERTIES

# Warnings only, but for the line that says "Kafka Server started".
set -- java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$cache/jars/*" \
  -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info
[ -f "$data/logs/meta.properties" ] ||
  "$@" kafka.tools.StorageTool format --cluster-id bW9vZHdhdGNoLWxvY2FsMQ --config "$data/server.properties" >/dev/null
echo "Kafka is starting on 127.0.0.1:$port" >&2
exec "$@" kafka.Kafka "$data/server.properties"
