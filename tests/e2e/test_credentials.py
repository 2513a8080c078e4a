"""Credentials are usable after a restart, yet appear nowhere in the clear."""

import base64

import pyarrow as pa

from harness.servers.seaweedfs import ACCESS_KEY, SECRET_KEY
from support.skein import ADMIN_PASSWORD, Skein


def files_holding(secret, directory):
    plain = secret.encode()
    spellings = (plain, plain.hex().encode(), base64.b64encode(plain).rstrip(b"="))
    files = [path for path in directory.rglob("*") if path.is_file()]
    assert files
    return [path for path in files if any(text in path.read_bytes() for text in spellings)]


def test_no_credential_is_in_the_data_directory_the_log_or_a_plan(tmp_path, lake, ns):
    lake.write_table(f"{ns}.t", pa.table({"id": [1]}))
    query = f"SELECT id FROM lake=>{ns}.t"

    with Skein(tmp_path) as skein:
        with skein.connect() as db:
            db.run(lake.storage_sql("s3"), lake.catalog_sql("lake", "s3"))
        skein.restart()
        with skein.connect() as db:
            assert db.column(query) == [1]
            plan = "\n".join(db.column(f"EXPLAIN {query}"))

    for secret in (ACCESS_KEY, SECRET_KEY, ADMIN_PASSWORD):
        assert files_holding(secret, tmp_path) == []
        assert secret not in plan


def test_a_syntax_error_does_not_repeat_a_credential(skein, db, name):
    failure = db.failure(
        f"CREATE STORAGE {name} TYPE = S3 WITH (region = 'r', secret_access_key 'hush-hush')"
    )

    assert failure.code == "INVALID_ARGUMENT"
    assert "hush-hush" not in failure.message
    assert "hush-hush" not in skein.log.read_text()
