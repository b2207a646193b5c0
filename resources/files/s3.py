"""S3 and the stores that copy its API. It needs the extra `s3`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from resources.errors import SignInError, SupplierError, SupplierUnavailableError
from resources.files.servers import Access, ServerTransport
from resources.files.transport import CHUNK_BYTES, Entry, Location, Write

_NO_FAULT_OF_THE_CREDENTIAL = {
    "AccessDenied": "S3 says so of a missing file too. Check the key, and the credential's rights.",
    "RequestTimeTooSkewed": "Check this machine's clock.",
}


class S3Transport(ServerTransport):
    """The login is the access key's id and the password its secret. Without them, boto3 looks for its own."""

    def __init__(self, location: Location, access: Access, endpoint_url: str | None, ca_file: str | None) -> None:
        super().__init__(location, access)
        self._endpoint_url = endpoint_url
        self._ca_file = ca_file

    @contextmanager
    def connect(self) -> Iterator[None]:
        name, seconds = self._location.describe(), self._access.timeout_seconds
        config = Config(connect_timeout=seconds, read_timeout=seconds, retries={"total_max_attempts": 1})
        try:
            session = boto3.Session(self._access.login, self._access.password)
            self._client = session.client("s3", endpoint_url=self._endpoint_url, verify=self._ca_file, config=config)
            with closing(self._client):
                yield
        except NoCredentialsError:
            raise SignInError(f"{name} needs an access key. Give it as the credential's login and password.") from None
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if (code := error.response["Error"].get("Code")) in _NO_FAULT_OF_THE_CREDENTIAL:
                raise SupplierError(f"{name} answered {status}, {code}. {_NO_FAULT_OF_THE_CREDENTIAL[code]}") from None
            if status in (401, 403):
                raise SignInError(f"{name} answered {status}. Check the credential and its rights.") from None
            failure = SupplierUnavailableError if status >= 500 or status == 429 else SupplierError
            raise failure(f"{name} answered {status}. Check the bucket and the key.") from None
        except BotoCoreError as error:
            raise SupplierUnavailableError(f"{name} failed: {error}. Check endpoint_url and the network.") from None

    def _list_names(self, folder: str) -> Iterator[str]:
        pages = self._client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self._location.host, Prefix=folder[1:], Delimiter="/"):
            yield from filter(None, (item["Key"].rpartition("/")[2] for item in page.get("Contents", [])))

    def _describe(self, path: str) -> Entry:
        place = {"Bucket": self._location.host, "Key": path[1:]}
        try:
            head = self._client.head_object(**place)
        except ClientError:  # The reply to HEAD has no body, so only GET says why it is refused.
            head = self._client.get_object(**place)
            head["Body"].close()
        return Entry(path, head["ContentLength"], head.get("LastModified"), head.get("ETag"))

    def _download(self, path: str, write: Write) -> None:
        for chunk in self._client.get_object(Bucket=self._location.host, Key=path[1:])["Body"].iter_chunks(CHUNK_BYTES):
            write(chunk)
