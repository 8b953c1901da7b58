"""A loopback proxy in front of MinIO that emulates behaviour of Amazon's services, and injects failures."""

import http.client
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from botocore.session import Session

DEFAULT_REGION = "us-east-1"


class S3Proxy(ThreadingHTTPServer):
    """Serves S3, and the token endpoint that refreshes the credentials of an `aws login` profile."""

    def __init__(self, minio_environment):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.minio_environment = minio_environment
        self.bucket_regions = {}
        self.max_copy_bytes = None  # if set, CopyObject is rejected for a larger source
        self.is_failing = lambda method, path: False  # selects the requests that get a 503
        self.credentials = None  # the only temporary credentials that have not expired
        self.is_login_expired = False

    def create_client(self, service):
        """Return a botocore client that bypasses the proxy."""
        return Session().create_client(
            service,
            endpoint_url=self.minio_environment["AWS_ENDPOINT_URL"],
            region_name=DEFAULT_REGION,
            aws_access_key_id=self.minio_environment["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.minio_environment["AWS_SECRET_ACCESS_KEY"],
        )

    def rotate_credentials(self):
        """Issue temporary credentials from MinIO's STS, and expire the previous ones."""
        sts_client = self.create_client("sts")
        issued = sts_client.assume_role(RoleArn="arn:minio:iam:::role/tests", RoleSessionName="tests")["Credentials"]
        self.credentials = {
            "accessKeyId": issued["AccessKeyId"],
            "secretAccessKey": issued["SecretAccessKey"],
            "sessionToken": issued["SessionToken"],
        }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/v1/token":
            return self.send_token()
        region = proxy.bucket_regions.get(urlsplit(self.path).path.split("/")[1], DEFAULT_REGION)
        region_header = {"x-amz-bucket-region": region}
        signing_region = re.search(r"/([\w-]+)/s3/aws4_request", self.headers.get("Authorization", ""))
        session_token = self.headers.get("x-amz-security-token")
        if proxy.is_failing(self.command, self.path):
            return self.send_s3_error(503, "ServiceUnavailable")
        if signing_region and signing_region[1] != region:
            return self.send_s3_error(301, "PermanentRedirect", region_header)
        if session_token and session_token != proxy.credentials["sessionToken"]:
            return self.send_s3_error(400, "ExpiredToken")
        if self.is_oversized_copy():
            return self.send_s3_error(400, "InvalidRequest")
        connection = http.client.HTTPConnection(urlsplit(proxy.minio_environment["AWS_ENDPOINT_URL"]).netloc)
        connection.request(self.command, self.path, body, dict(self.headers))  # The signature covers Host.
        response = connection.getresponse()
        headers = {name.lower(): value for name, value in response.getheaders() if name != "Transfer-Encoding"}
        self.send_http_response(response.status, response.read(), headers | region_header)
        return connection.close()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_request

    def is_oversized_copy(self):
        source = self.headers.get("x-amz-copy-source")
        if not (source and self.server.max_copy_bytes) or "uploadId" in self.path:
            return False
        bucket, _, key = source.lstrip("/").partition("/")
        byte_count = self.server.create_client("s3").head_object(Bucket=bucket, Key=key)["ContentLength"]
        return byte_count > self.server.max_copy_bytes

    def send_token(self):
        if self.server.is_login_expired:
            error = {"error": "TOKEN_EXPIRED", "message": "expired"}
            return self.send_http_response(
                401, json.dumps(error).encode(), {"x-amzn-errortype": "AccessDeniedException"}
            )
        # botocore refreshes credentials that expire within five minutes, so it does so on each use of these.
        token = {"accessToken": self.server.credentials, "expiresIn": 120, "refreshToken": "refresh-token"}
        return self.send_http_response(200, json.dumps(token).encode(), {})

    def send_s3_error(self, status, code, headers=None):
        self.send_http_response(status, f"<Error><Code>{code}</Code></Error>".encode(), headers or {})

    def send_http_response(self, status, body, headers):
        self.send_response_only(status)
        for name, value in ({"content-length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
