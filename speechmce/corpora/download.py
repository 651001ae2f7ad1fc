"""Fetching a corpus's archive, and moving it into place only once it checks out."""

import logging
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from speechmce.errors import SpeechMCEError

logger = logging.getLogger(__name__)

_DAMAGE = EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error


def _copy_member(archive: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    """Only plain files are made, so nothing can lead outside `target`. A link becomes a copy.

    `extractall` is safe only with its `filter`, which Python lacks before 3.11.4.
    """
    path = (target / member.name).resolve()
    try:
        contents = archive.extractfile(member)
    except (KeyError, RecursionError):  # A link that leads to no member.
        contents = None
    if contents is None or not path.is_relative_to(target.resolve()):
        raise SpeechMCEError(f'"{member.name}" is not a file within the archive')
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(contents, file)


def _unpack(archive: Path, target: Path) -> None:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(target)  # zipfile keeps every member inside the target.
        return
    with tarfile.open(archive) as opened:
        for member in opened:
            if not member.isdir():
                _copy_member(opened, member, target)
        # tarfile stops at the last member, short of the checksum that ends a compressed stream.
        while opened.fileobj.read(1 << 20):
            pass


def download_archive(url: str, folder: Path, verify: Callable[[Path], object]) -> None:
    """Unpack a zip or tar file as `folder`. `verify` raises if the contents are not the corpus.

    Contents are checked in place of a hash because hosts rebuild their archives.
    """
    import pooch

    logger.info("Downloading %s", url)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as scratch:
            archive, unpacked = Path(scratch, "archive"), Path(scratch, "unpacked")
            pooch.HTTPDownloader()(url, str(archive), None)
            _unpack(archive, unpacked)
            entries = list(unpacked.iterdir())
            root = entries[0] if len(entries) == 1 else unpacked
            verify(root)
            root.rename(folder)
    except (*_DAMAGE, OSError, SpeechMCEError) as error:
        cause = str(error) if isinstance(error, SpeechMCEError) else type(error).__name__
        raise SpeechMCEError(
            f"{folder} is missing, and its download failed ({cause.rstrip('.')}). Unpack {url} "
            "as that folder, or point --corpora at the folder that holds it."
        ) from error
