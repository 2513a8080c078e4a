"""An Apache Kafka that belongs to one test run, and has a listener for each way to log in."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialDeletion,
    UserScramCredentialUpsertion,
)

from harness import install, paths
from harness.loopback import HOST, free_ports
from harness.process import Process
from harness.servers import kafka
from support.certificates import Authority
from support.common import unique, wait_until
from support.kafka import Kafka, Topic
from support.relay import Relay

USER = "ada"
PASSWORD = "brent-geese-winter-here"

LOGIN_SECONDS = 2
"""How long a login to the listener `EXPIRING` lasts."""

AWS_REGION = "eu-north-1"
AWS_KEYS = {"aws_access_key_id": "AKIAFAKEFAKEFAKE", "aws_secret_access_key": "fake/lasting+secret"}
AWS_TEMPORARY_KEYS = {
    "aws_access_key_id": "ASIAFAKEFAKEFAKE",
    "aws_secret_access_key": "fake/temporary+secret",
    "aws_session_token": "fake/session+token==",
}

_PROTOCOLS = {
    "PLAINTEXT": "PLAINTEXT",
    "RELAYED": "PLAINTEXT",
    "SSL": "SSL",
    "MUTUAL": "SSL",
    "MISNAMED": "SSL",
    "LAX": "SSL",
    "EXPIRING": "SASL_PLAINTEXT",
    "SASL_PLAINTEXT": "SASL_PLAINTEXT",
    "SASL_SSL": "SASL_SSL",
    "IAM": "SASL_SSL",
    "CONTROLLER": "PLAINTEXT",
}
_SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_SECURITY = "org.apache.kafka.common.security"
_START_SECONDS = 300


class PrivateKafka(Kafka):
    """Written to in plain text. `listeners` has the addresses at which to read it otherwise.

    `RELAYED` is advertised through `relay`, `MUTUAL` wants a certificate from `authority`,
    `MISNAMED` shows one for another address, `LAX` one that is marked as an authority's,
    `EXPIRING` ends logins soon, and `IAM` checks tokens as Amazon MSK does.
    """

    def __init__(self, directory: Path, registry_url: str) -> None:
        self._directory = directory
        self._open = ExitStack()
        self.authority = Authority(directory, "authority")
        ports = free_ports(len(_PROTOCOLS))
        self._bound = {name: f"{HOST}:{port}" for name, port in zip(_PROTOCOLS, ports, strict=True)}
        self.relay = self._open.enter_context(Relay(self._bound["RELAYED"]))
        self.listeners = {**self._bound, "RELAYED": self.relay.address}

        validator = paths.CHECKOUT / "tests" / "java" / "MskTokenValidator.java"
        self._command = kafka.configure(
            directory,
            self._properties(),
            scram_logins=[f"{scram}=[name={USER},password={PASSWORD}]" for scram in _SCRAM],
            classes=[install.compiled_java([validator], kafka.libraries())],
        )
        self.start()
        super().__init__(self.listeners["PLAINTEXT"], registry_url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()
        self._open.close()

    def start(self) -> None:
        log = self._directory / f"{unique('output')}.log"
        # The optimising compiler would take a core for longer than this broker lives.
        quick = {"JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1"}
        self._process = process = Process.spawn(self._command, self._directory, quick, log)
        try:
            wait_until(
                lambda: kafka.has_started(log) or not process.is_running(),
                "Kafka has started",
                _START_SECONDS,
            )
            assert process.is_running(), f"Kafka exited: see {log}"
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self._process.stop()

    def compacted_topic(self, kept: Sequence[int]) -> Topic:
        """A topic with records only at the offsets `kept`. Each value is its offset, as text."""
        eager = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"}
        topic = self.create_topic(unique("compacted"), config=eager)
        topic.produce_with({"batch.num.messages": 100})
        *old, last = (
            {"key": str(min(each for each in kept if each >= offset)), "value": str(offset)}
            for offset in range(kept[-1] + 1)
        )
        # The leap in time starts a new segment, which frees the old one for cleaning.
        topic.send_each({**record, "timestamp": 1000} for record in old)
        topic.send_each([last])
        wait_until(
            lambda: [message.offset() for message in topic.consume()] == list(kept),
            "the topic is compacted",
            _START_SECONDS,
        )
        return topic

    @contextmanager
    def scram_user(self, name: str) -> Iterator[None]:
        """Lets `name` log in with `PASSWORD` until the block ends."""
        login = {"sasl.mechanism": _SCRAM[0], "sasl.username": name, "sasl.password": PASSWORD}
        address = {"bootstrap.servers": self.listeners["SASL_PLAINTEXT"]}

        def can_log_in() -> bool:
            client = AdminClient({**address, "security.protocol": "SASL_PLAINTEXT", **login})
            try:
                return bool(client.list_topics(timeout=0.5))
            except KafkaException:
                return False

        hashing = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
        addition = UserScramCredentialUpsertion(name, hashing, PASSWORD.encode())
        self.admin.alter_user_scram_credentials([addition])[name].result()
        wait_until(can_log_in, "the broker knows the user")
        yield
        removal = UserScramCredentialDeletion(name, hashing.mechanism)
        self.admin.alter_user_scram_credentials([removal])[name].result()
        wait_until(lambda: not can_log_in(), "the broker has forgotten the user")

    def _keystore(self, address: str, *, is_authority: bool = False) -> Path:
        identity = self.authority.issue(unique("broker"), address, is_authority=is_authority)
        keystore = identity.key.with_suffix(".keystore")
        keystore.write_text(identity.key.read_text() + identity.certificate.read_text())
        return keystore

    def _properties(self) -> str:
        modules = {
            **dict.fromkeys(_SCRAM, "scram.ScramLoginModule required"),
            "PLAIN": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}"',
        }
        logins = "\n".join(
            f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config={_SECURITY}.{module};"
            for listener in ("sasl_plaintext", "sasl_ssl", "expiring")
            for mechanism, module in modules.items()
        )
        aws_keys = " ".join(
            f'{key_id}="{" ".join(secrets)}"'
            for key_id, *secrets in (AWS_KEYS.values(), AWS_TEMPORARY_KEYS.values())
        )
        return f"""
listeners={",".join(f"{name}://{address}" for name, address in self._bound.items())}
advertised.listeners={",".join(f"{name}://{address}" for name, address in self.listeners.items())}
listener.security.protocol.map={",".join(map(":".join, _PROTOCOLS.items()))}
controller.quorum.voters=1@{self._bound["CONTROLLER"]}
num.network.threads=1
log.cleaner.backoff.ms=100
log.cleaner.dedupe.buffer.size=4000000

ssl.keystore.type=PEM
ssl.keystore.location={self._keystore(HOST)}
ssl.truststore.type=PEM
ssl.truststore.location={self.authority.certificate}
listener.name.mutual.ssl.client.auth=required
listener.name.misnamed.ssl.keystore.location={self._keystore("127.0.0.2")}
listener.name.lax.ssl.keystore.location={self._keystore(HOST, is_authority=True)}

sasl.enabled.mechanisms={",".join(modules)}
{logins}
listener.name.expiring.scram-sha-256.connections.max.reauth.ms={LOGIN_SECONDS * 1000}

listener.name.iam.sasl.enabled.mechanisms=OAUTHBEARER
listener.name.iam.oauthbearer.sasl.server.callback.handler.class=MskTokenValidator
listener.name.iam.oauthbearer.sasl.jaas.config=\\
    {_SECURITY}.oauthbearer.OAuthBearerLoginModule required \\
    unsecuredLoginStringClaim_sub="broker" region="{AWS_REGION}" {aws_keys};
"""
