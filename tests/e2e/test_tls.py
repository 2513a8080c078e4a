"""TLS and mutual TLS, with certificates made for each test."""

import socket

import pytest
from adbc_driver_flightsql import DatabaseOptions, dbapi

from support import jdbc
from support.certificates import Authority
from support.client import Client
from support.jvm import JavaError
from support.skein import ADMIN_PASSWORD, Skein, run_skein


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "authority")


@pytest.fixture
def other_authority(tmp_path):
    return Authority(tmp_path, "other")


@pytest.fixture
def tls_flags(authority):
    identity = authority.issue("server")
    return ["--tls-cert", identity.certificate, "--tls-key", identity.key]


@pytest.fixture
def server(tmp_path, tls_flags):
    with Skein(tmp_path, tls_flags) as server:
        yield server


@pytest.fixture
def mutual_server(tmp_path, tls_flags, authority):
    with Skein(tmp_path, [*tls_flags, "--tls-client-ca", authority.certificate]) as server:
        yield server


def adbc(server, trusting, identity=None):
    options = {DatabaseOptions.TLS_ROOT_CERTS.value: trusting.certificate.read_text()}
    if identity:
        options[DatabaseOptions.MTLS_CERT_CHAIN.value] = identity.certificate.read_text()
        options[DatabaseOptions.MTLS_PRIVATE_KEY.value] = identity.key.read_text()
    return server.connect(options=options)


def java(jvm, server, trusting, identity=None):
    files = {"tlsRootCerts": str(trusting.certificate)}
    if identity:
        files |= {"clientCertificate": str(identity.certificate), "clientKey": str(identity.key)}
    return jdbc.connect(jvm, server.address, useEncryption=None, **files)


def works(client):
    with client:
        return client.value("SELECT 6 * 7") == 42


def test_adbc_connects_if_it_trusts_the_certificate(server, authority, other_authority):
    assert server.url.startswith("grpc+tls://")
    assert works(adbc(server, trusting=authority))

    with pytest.raises(dbapi.Error, match="certificate"):
        adbc(server, trusting=other_authority)


def test_jdbc_connects_with_its_default_of_tls(jvm, server, authority):
    with java(jvm, server, trusting=authority) as connection:
        assert jdbc.query(connection, "SELECT 6 * 7") == [(42,)]


def test_a_plaintext_client_is_turned_away(server, authority):
    with pytest.raises(dbapi.Error):
        Client(f"grpc://{server.address}", {"username": "admin", "password": ADMIN_PASSWORD})

    assert works(adbc(server, trusting=authority))


def test_a_client_that_stalls_in_its_handshake_holds_up_no_other(server, authority):
    host, port = server.address.split(":")

    with socket.create_connection((host, int(port))):
        assert works(adbc(server, trusting=authority))


def test_mutual_tls_admits_only_certificates_of_its_authority(
    mutual_server, authority, other_authority
):
    assert works(adbc(mutual_server, authority, authority.issue("client")))

    for identity in (None, other_authority.issue("outsider")):
        with pytest.raises(dbapi.Error):
            adbc(mutual_server, authority, identity)


def test_jdbc_with_mutual_tls(jvm, mutual_server, authority):
    with java(jvm, mutual_server, authority, authority.issue("client")) as connection:
        assert jdbc.query(connection, "SELECT 6 * 7") == [(42,)]

    with pytest.raises(JavaError):
        java(jvm, mutual_server, authority)


def test_a_new_certificate_is_served_while_old_connections_go_on(
    server, authority, other_authority
):
    earlier = adbc(server, trusting=authority)

    other_authority.issue("server")

    assert works(adbc(server, trusting=other_authority))
    assert works(earlier)
    with pytest.raises(dbapi.Error, match="certificate"):
        adbc(server, trusting=authority)


def test_a_half_replaced_pair_leaves_the_old_certificate_in_use(
    tmp_path, server, authority, other_authority
):
    new = other_authority.issue("new")

    new.certificate.replace(tmp_path / "server.pem")
    assert works(adbc(server, trusting=authority))

    new.key.replace(tmp_path / "server.key")
    assert works(adbc(server, trusting=other_authority))


def test_a_new_client_authority_takes_over(tmp_path, tls_flags, authority, other_authority):
    clients = tmp_path / "clients.pem"
    clients.write_bytes(authority.certificate.read_bytes())

    with Skein(tmp_path, [*tls_flags, "--tls-client-ca", clients]) as server:
        clients.write_bytes(other_authority.certificate.read_bytes())

        assert works(adbc(server, authority, other_authority.issue("client")))
        with pytest.raises(dbapi.Error):
            adbc(server, authority, authority.issue("former"))


def test_a_key_of_another_certificate_stops_the_start(tmp_path, authority):
    certificate, key = authority.issue("one").certificate, authority.issue("two").key

    with pytest.raises(RuntimeError, match=r"(?s)did not start.*key"):
        Skein(tmp_path, ["--tls-cert", certificate, "--tls-key", key])


def test_an_address_beyond_loopback_is_not_served_without_tls(tmp_path):
    refused = run_skein("serve", "--listen", "0.0.0.0:0", "--data-dir", tmp_path / "data")

    assert refused.returncode == 1
    assert "without TLS" in refused.stderr
    assert "--allow-plaintext" in refused.stderr


def test_the_audit_log_has_the_address_behind_a_tls_connection(server, authority):
    with adbc(server, authority) as db:
        db.run("CREATE USER ada PASSWORD 'p'")

    assert 'event=user_created user="admin" from=127.0.0.1 ' in server.log.read_text()
