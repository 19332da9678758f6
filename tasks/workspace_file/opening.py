"""Turning a workspace file, a folder or an archive of a folder into one document that knows its lines."""

from pathlib import Path

from tasks.workspace_file.folder.archives import is_archive, unpack
from tasks.workspace_file.folder.layout import HEADS, SECTIONS
from tasks.workspace_file.folder.reading import read_folder
from tasks.workspace_file.folder.trees import DiskTree
from tasks.workspace_file.locating import Locator
from tasks.workspace_file.reader import MAX_BYTES, read_yaml
from workspaces.errors import Refusal


def open_path(path: Path) -> Locator:
    try:
        if path.is_dir():
            return read_folder(DiskTree(path))
        if path.name in HEADS and any(path.with_name(section).is_dir() for section in SECTIONS):
            # By itself, this file would say that the workspace has nothing in it.
            raise Refusal(f"{path} is only one part of a workspace's folder. Name the folder instead: {path.parent}")
        with path.open("rb") as file:
            return open_content(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None


def open_content(content: str | bytes) -> Locator:
    """Read the text of a workspace file, or the bytes of a file or an archive."""
    if isinstance(content, bytes) and is_archive(content):
        return read_folder(unpack(content))
    return Locator(read_yaml(content))
