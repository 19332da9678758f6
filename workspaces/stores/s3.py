"""A store in a bucket of S3, or of a server that speaks its protocol."""

import asyncio
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from aiobotocore.session import AioSession
from botocore.credentials import CredentialResolver
from fsspec.asyn import sync
from fsspec.callbacks import Callback
from s3fs import S3FileSystem

from workspaces.stores.base import Entry, Store, StoreFile

PART_BYTES = 8 * 1024 * 1024
TIMEOUTS_PER_PART = 4


def isolated_session() -> AioSession:
    """Return a session that takes nothing from the host: no profile, no credentials and no metadata service."""
    fixed = {"profile": None, "config_file": os.devnull, "credentials_file": os.devnull}
    session = AioSession(session_vars={name: (None, None, value, None) for name, value in fixed.items()})
    session.register_component("credential_provider", CredentialResolver([]))
    return session


class S3Store(Store):
    """Objects appear whole, so no file needs to be watched."""

    def __init__(
        self, name: str, bucket: str, folder: str, endpoint: str, region: str, key: str, secret: str, timeout: int
    ) -> None:
        super().__init__(name, f"{bucket}/{folder}".rstrip("/"))
        self.bucket, self.endpoint, self.region = bucket, endpoint, region
        self.key, self.secret, self.timeout = key, secret, timeout

    @cached_property
    def fs(self) -> Any:
        fs = S3FileSystem(
            anon=not self.key,
            key=self.key or None,
            secret=self.secret or None,
            endpoint_url=self.endpoint or None,
            session=isolated_session(),
            client_kwargs={"region_name": self.region},
            config_kwargs={
                "connect_timeout": self.timeout,
                "read_timeout": self.timeout,
                "retries": {"total_max_attempts": 1},
                # The mode "auto" would ask the metadata service for the host's region.
                "defaults_mode": "legacy",
                "ignore_configured_endpoint_urls": True,
                # Many other servers do not know the checksums that Amazon's clients send by default.
                "request_checksum_calculation": "when_required",
            },
            default_block_size=PART_BYTES,
            max_concurrency=1,
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        fs.retries = 2
        return fs

    @cached_property
    def _root(self) -> str:
        # A folder exists only while it has files, so only the bucket can be missing.
        try:
            self.fs.call_s3(
                "list_objects_v2", Bucket=self.bucket, Prefix=self.folder[len(self.bucket) + 1 :], MaxKeys=1
            )
        except FileNotFoundError:
            raise OSError(f"there is no bucket {self.bucket}") from None
        return self.folder

    def _file(self, path: str, entry: Entry) -> StoreFile:
        return StoreFile(path, entry["size"], entry["LastModified"].timestamp(), entry["ETag"].strip('"'))

    def _download(self, location: str, destination: Path) -> None:
        self.fs.get_file(location, str(destination), callback=Callback(hooks={"stop": self._stop_if_closed}))

    def _upload(self, source: Path, path: str, replace: bool) -> None:
        # Not every server honours the condition that the mode "create" sends.
        if not replace and self._find(path):
            raise FileExistsError(path)
        sync(self.fs.loop, self._send, source, self._locate(path), "overwrite" if replace else "create")

    async def _send(self, source: Path, location: str, mode: str) -> None:
        """The client's own timeout starts only once a request has been sent, so each part needs a deadline."""

        def expect_next_part(*progress: int) -> None:
            self._stop_if_closed()
            deadline.reschedule(self.fs.loop.time() + TIMEOUTS_PER_PART * self.timeout)

        async with asyncio.timeout(None) as deadline:
            expect_next_part()
            callback = Callback(hooks={"part": expect_next_part})
            await self.fs._put_file(str(source), location, callback, chunksize=PART_BYTES, mode=mode)

    def _explain(self, error: Exception) -> str:
        text = super()._explain(error)
        return text.replace(self.secret, "***") if self.secret else text
