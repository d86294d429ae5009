"""Throwaway certificate authorities, and good and bad certificates signed by them."""

import ipaddress
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LOOPBACK = ("localhost", "127.0.0.1")
DAY = timedelta(days=1)


@dataclass(frozen=True)
class Identity:
    """PEM files: a certificate, its key (PKCS #8, no passphrase, mode 0600) and its signer."""

    cert: Path
    key: Path
    ca: Path


class Authority:
    """A CA whose files lie in `directory`. Its own certificate is `ca`."""

    def __init__(self, directory: Path, name: str) -> None:
        self._directory = directory
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._subject = _subject(name)
        usage = x509.KeyUsage(
            digital_signature=True,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=True,
            encipher_only=False,
            decipher_only=False,
        )
        draft = (
            self._draft(self._subject, self._key, expired=False)
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .add_extension(usage, critical=True)
        )
        self.ca = self._sign(draft, name)

    def issue(
        self,
        label: str,
        *,
        common_name: str | None = None,
        hosts: tuple[str, ...] = LOOPBACK,
        expired: bool = False,
    ) -> Identity:
        """A certificate for `hosts` that serves for a server and for a client alike."""
        key = ec.generate_private_key(ec.SECP256R1())
        purposes = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        draft = (
            self._draft(_subject(common_name or hosts[0]), key, expired=expired)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
            .add_extension(x509.SubjectAlternativeName(map(_host, hosts)), critical=False)
        )
        key_file = self._directory / f"{label}.key"
        key_file.touch(mode=0o600)
        key_file.write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
        )
        return Identity(self._sign(draft, label), key_file, self.ca)

    def _draft(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *, expired: bool
    ) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - 2 * DAY)
            .not_valid_after(now - DAY if expired else now + 30 * DAY)
            .add_extension(own, critical=False)
            .add_extension(signer, critical=False)
        )

    def _sign(self, draft: x509.CertificateBuilder, label: str) -> Path:
        file = self._directory / f"{label}.crt"
        signed = draft.sign(self._key, hashes.SHA256())
        file.write_bytes(signed.public_bytes(serialization.Encoding.PEM))
        return file


class Certificates:
    """The certificates that a test of TLS needs. Those of `ca` are to be trusted.

    A server that runs as another user needs its own copy of its key.
    """

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.authority = Authority(directory, "ca")
        self.ca = self.authority.ca
        self.server = self.authority.issue("server")
        self.client = self.authority.issue("client", common_name="freshet")
        self.wrong_name = self.authority.issue("wrong-name", hosts=("elsewhere.invalid",))
        self.expired = self.authority.issue("expired", expired=True)
        self.other_ca = Authority(directory, "other-ca").issue("stranger")

    def client_context(self, identity: Identity | None = None) -> ssl.SSLContext:
        """For a Python client that trusts `ca`, and shows `identity` if there is one."""
        context = ssl.create_default_context(cafile=self.ca)
        if identity:
            context.load_cert_chain(identity.cert, identity.key)
        return context


def _subject(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _host(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
