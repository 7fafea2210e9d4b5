"""A real Apache Kafka broker on loopback, started as `make kafka` starts one, with secured listeners too."""

import ipaddress
import os
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import free_port, wait_for

START = Path(__file__).parents[1] / "deploy/kafka/start.sh"
USERNAME, PASSWORD = "moodwatch", "hunter2-of-the-broker"


class KafkaBroker:
    """`address` is open to all. The other `addresses` ask for the client certificate or the password."""

    def __init__(self, folder):
        self._folder, self._log = folder, folder / "kafka.log"
        names = ("PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT", "CONTROLLER")
        ports = set()
        while len(ports) < len(names):
            ports.add(free_port())
        self._ports = dict(zip(names, ports, strict=True))
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in self._ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        self.certificate, self.key = write_certificate(folder, "broker")
        self.client_certificate, self.client_key = write_certificate(folder, "client")

    def start(self):
        ports = (str(self._ports[name]) for name in ("PLAINTEXT", "CONTROLLER"))
        environment = os.environ | {"KAFKA_PROPERTIES": self._properties()}
        with self._log.open("w") as output:
            command = [START, self._folder / "data", *ports]
            self._process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
        wait_for(
            lambda: "Kafka Server started" in self._log.read_text() or self._process.poll() is not None, 180
        )
        assert self._process.poll() is None, self._log.read_text()

    def kill(self):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    def _properties(self):
        keystore = self._folder / "keystore.pem"
        keystore.write_text(self.key.read_text() + self.certificate.read_text())
        modules = "org.apache.kafka.common.security"
        plain = f'{modules}.plain.PlainLoginModule required user_{USERNAME}="{PASSWORD}";'
        scram = f"{modules}.scram.ScramLoginModule required;"
        properties = {
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in self.addresses
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.client_certificate,
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": plain,
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
            # As on brokers before Kafka 4, a producer may claim any time.
            "log.message.timestamp.after.max.ms": 2**63 - 1,
        }
        return "\n".join(f"{name}={value}" for name, value in properties.items())


def write_certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    validity = (now - timedelta(days=1), now + timedelta(days=1))
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, *validity)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, files = serialization.Encoding.PEM, (folder / f"{name}.pem", folder / f"{name}.key")
    files[0].write_bytes(certificate.public_bytes(pem))
    files[1].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return files


@contextmanager
def kafka_broker(folder):
    subprocess.run([START, "--fetch"], check=True)
    broker = KafkaBroker(folder)
    try:
        broker.start()
        yield broker
    finally:
        broker.kill()
