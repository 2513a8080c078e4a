"""A certificate authority that lasts for one test."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import NameOID

from support.client import Client


@dataclass(frozen=True)
class Identity:
    """Two PEM files."""

    certificate: Path
    key: Path


class Authority:
    def __init__(self, directory: Path, name: str) -> None:
        self._directory = directory
        self._name = name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.certificate = directory / f"{name}.pem"
        is_authority = x509.BasicConstraints(ca=True, path_length=None)
        self.certificate.write_bytes(self._sign(name, self._key, is_authority))

    def issue(
        self, name: str, address: str = "127.0.0.1", *, is_authority: bool = False
    ) -> Identity:
        """For a server or a client at that address. Replaces any files of that name."""
        key = ec.generate_private_key(ec.SECP256R1())
        holder = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
        powers = [x509.BasicConstraints(ca=True, path_length=None)] if is_authority else []
        identity = Identity(self._directory / f"{name}.pem", self._directory / f"{name}.key")
        identity.certificate.write_bytes(self._sign(name, key, holder, *powers))
        identity.key.write_bytes(
            key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        )
        return identity

    def revocation_list(self, *revoked: Identity) -> Path:
        now = datetime.now(UTC)
        builder = x509.CertificateRevocationListBuilder(
            issuer_name=_common_name(self._name),
            last_update=now - timedelta(days=1),
            next_update=now + timedelta(days=1),
        ).add_extension(x509.CRLNumber(1), critical=False)
        for identity in revoked:
            serial = x509.load_pem_x509_certificate(identity.certificate.read_bytes()).serial_number
            entry = x509.RevokedCertificateBuilder(serial, now - timedelta(days=1))
            builder = builder.add_revoked_certificate(entry.build())
        path = self._directory / f"{self._name}-{len(revoked)}.crl"
        path.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM))
        return path

    def _sign(
        self, subject: str, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> bytes:
        now = datetime.now(UTC)
        certificate = x509.CertificateBuilder(
            issuer_name=_common_name(self._name),
            subject_name=_common_name(subject),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=1),
        )
        for extension in extensions:
            certificate = certificate.add_extension(extension, critical=False)
        return certificate.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


def keep_authority(db: Client, name: str, authority: Authority) -> str:
    """Stores its certificate as the secret `name`, and returns that."""
    pem = authority.certificate.read_text()
    db.run(f"CREATE OR REPLACE PERSISTENT SECRET {name} (TYPE CA, PEM '{pem}')")
    return name


def _common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
