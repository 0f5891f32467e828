"""Tells a drive that is not mounted from files that were deleted."""

import os
from collections.abc import Iterable
from pathlib import Path

from searchstore.readers.files import file_id


def mount_point_of(path: Path) -> str:
    """Where the drive that holds this path is mounted."""
    return file_id(next((folder for folder in (path, *path.parents) if os.path.ismount(folder)), path.anchor))


def unmounted(mount_points: Iterable[str]) -> list[str]:
    return [each for each in mount_points if not os.path.ismount(each)]
