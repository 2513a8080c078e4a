"""MinIO, which stands in for GCS: Google's XML API is close enough to S3's.

It knows nothing of Google's tokens, so its one bucket is public.
"""

import hashlib
import hmac
import http.client
import json
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from harness import install
from harness.loopback import HOST, answers_http, free_ports
from harness.server import Launch, Server

ACCESS_KEY = "testkey"
SECRET_KEY = "testsecret"
REGION = "us-east-1"
PUBLIC_BUCKET = "public"

_VERSION = "2025.01.20.14.49.07"
_OPEN_TO_ALL = {
    "Version": "2012-10-17",
    "Statement": [
        {
            "Effect": "Allow",
            "Principal": {"AWS": ["*"]},
            "Action": ["s3:*"],
            "Resource": [f"arn:aws:s3:::{PUBLIC_BUCKET}", f"arn:aws:s3:::{PUBLIC_BUCKET}/*"],
        }
    ],
}


def signed_request(method: str, url: str, body: str = "", service: str = "s3") -> tuple[int, str]:
    """Sends a request as MinIO's owner. The URL must already be in SigV4's canonical form."""
    parts = urlsplit(url)
    now = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
    headers = {"host": parts.netloc, "x-amz-content-sha256": _sha256(body), "x-amz-date": now}
    names, scope = ";".join(headers), f"{now[:8]}/{REGION}/{service}/aws4_request"
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    canonical = "\n".join([method, parts.path, parts.query, lines, names, _sha256(body)])
    signature = f"AWS4{SECRET_KEY}".encode()
    for text in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{_sha256(canonical)}"]:
        signature = hmac.digest(signature, text.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, "
        f"SignedHeaders={names}, Signature={signature.hex()}"
    )
    if service == "sts":
        headers["content-type"] = "application/x-www-form-urlencoded"

    connection = http.client.HTTPConnection(parts.netloc, timeout=10)
    try:
        connection.request(method, f"{parts.path}?{parts.query}".rstrip("?"), body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _prepare(directory: Path) -> Launch:
    minio = str(install.from_conda_forge("minio-server", _VERSION) / "minio")
    (port,) = free_ports(1)
    url = f"http://{HOST}:{port}"
    return Launch(
        command=[
            *(minio, "server", str(directory / "data")),
            *("--address", f"{HOST}:{port}"),
            *("--certs-dir", str(directory / "certs")),
            "--quiet",
        ],
        environment={
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        },
        addresses={"gcs": url},
        steps=[
            lambda: answers_http(f"{url}/minio/health/cluster"),
            lambda: _create_public_bucket(f"{url}/{PUBLIC_BUCKET}"),
        ],
    )


def _create_public_bucket(url: str) -> bool:
    try:
        signed_request("PUT", url)
        status, _ = signed_request("PUT", f"{url}?policy=", json.dumps(_OPEN_TO_ALL))
    except (OSError, http.client.HTTPException):
        return False
    return status == HTTPStatus.NO_CONTENT


SERVER = Server("minio", services=("gcs",), prepare=_prepare)
