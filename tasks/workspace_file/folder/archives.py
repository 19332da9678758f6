"""A folder as a ZIP or tar archive. An archive is read in memory, and nothing of it reaches the disk."""

import gzip
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from io import BytesIO
from typing import IO, NamedTuple

from tasks.workspace_file.folder.layout import HEADS, TEXT_SUFFIXES, YAML_SUFFIXES
from tasks.workspace_file.folder.trees import MAX_FILES, TOO_LARGE, TOO_MANY, MemoryTree, is_hidden
from tasks.workspace_file.reader import MAX_BYTES
from workspaces.errors import Refusal

MAX_TAR_BYTES = 2 * MAX_BYTES
"""Unpacked, with its headers and with the files that are not part of the workspace."""
ZIP, ZIP_ENTRY, GZIP = (b"PK\x03\x04", b"PK\x05\x06"), b"PK\x01\x02", b"\x1f\x8b"
TAR = (b"ustar\0", b"ustar  \0")
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, OSError, EOFError, ValueError, RuntimeError, LookupError)


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None
    """None for a link."""


def is_archive(content: bytes) -> bool:
    return content.startswith((*ZIP, GZIP)) or content.startswith(TAR, 257)


def unpack(content: bytes) -> MemoryTree:
    """Return the workspace's folder, which may be inside other folders of the archive."""
    if len(content) > MAX_BYTES:
        raise Refusal(f"The archive is larger than {MAX_BYTES >> 20} MiB. Pack only the workspace's folder.")
    try:
        members = _by_name(_zip_members(content) if content.startswith(ZIP) else _tar_members(content))
        root = _root_of(members)
        inside = {name.removeprefix(root): member for name, member in members.items() if name.startswith(root)}
        needed = {name for name in inside if name.lower().endswith((*YAML_SUFFIXES, *TEXT_SUFFIXES))}
        if sum(inside[name].size for name in needed) > MAX_BYTES:
            raise Refusal(TOO_LARGE)
        return MemoryTree({name: _content(member) if name in needed else b"" for name, member in inside.items()})
    except DAMAGE:
        raise Refusal(
            "The archive is damaged, incomplete or protected by a password. Pack the folder again, as .zip or .tar.gz."
        ) from None


def as_zip(folder: str, files: Mapping[str, bytes]) -> bytes:
    """Pack files into one folder. The entries have no time, so the same files give the same archive."""
    with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(f"{folder}/{name}")
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _zip_members(content: bytes) -> Iterator[Member]:
    # The library builds its whole list of entries as it opens the archive.
    if content.count(ZIP_ENTRY) > MAX_FILES:
        raise Refusal(TOO_MANY)
    archive = zipfile.ZipFile(BytesIO(content))
    for entry in archive.infolist():
        # For other methods, the library does not limit how much it unpacks at once.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refusal("The archive has an unusual kind of compression. Pack it again with the default, deflate.")
        # Windows PowerShell writes backslashes.
        if not (name := entry.filename.replace("\\", "/")).endswith("/"):
            is_link = stat.S_ISLNK(entry.external_attr >> 16)
            yield Member(name, entry.file_size, None if is_link else partial(archive.open, entry))


def _tar_members(content: bytes) -> Iterator[Member]:
    if content.startswith(GZIP):
        content = gzip.GzipFile(fileobj=BytesIO(content)).read(MAX_TAR_BYTES + 1)
    if len(content) > MAX_TAR_BYTES:
        raise Refusal(f"Unpacked, the archive is larger than {MAX_TAR_BYTES >> 20} MiB. Pack only the workspace.")
    archive = tarfile.TarFile(fileobj=BytesIO(content))
    for count, entry in enumerate(archive):
        if count >= MAX_FILES:
            raise Refusal(TOO_MANY)
        if entry.size < 0:
            raise tarfile.ReadError
        if not entry.isdir():
            yield Member(entry.name, entry.size, partial(archive.extractfile, entry) if entry.isfile() else None)
    # The library takes a damaged header for the end, and files would be missing without a sign.
    if content[archive.offset : archive.offset + tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError


def _by_name(members: Iterator[Member]) -> dict[str, Member]:
    found = {}
    for member in members:
        name = posixpath.normpath(member.name)
        if name.startswith(("/", "../")):
            raise Refusal(f"The archive's entry {member.name[:200]!r} leads out of it. Pack the folder from inside.")
        if name in found:
            raise Refusal(f"The archive has {name[:200]!r} twice. Pack the folder into a new archive.")
        if not is_hidden(name):
            found[name] = member
    return found


def _root_of(members: Mapping[str, Member]) -> str:
    roots = {name.removesuffix(last) for name in members if (last := posixpath.basename(name)) in HEADS}
    if not roots:
        raise Refusal(f"The archive has no {HEADS[0]}, so it is not a workspace's folder. Pack the whole folder.")
    outermost = min(sorted(roots), key=len)
    if others := sorted(root for root in roots if not root.startswith(outermost)):
        raise Refusal(f"The archive has several workspaces, in {outermost[:200]} and {others[0][:200]}. Pack only one.")
    return outermost


def _content(member: Member) -> bytes | None:
    file = member.open() if member.open else None
    return file.read(member.size + 1) if file else None
