"""Fetching a corpus's archive, and moving it into place only once it checks out."""

import logging
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from speechmce.errors import SpeechMCEError

logger = logging.getLogger(__name__)

_DAMAGE = EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error


def download_zip(url: str, folder: Path, verify: Callable[[Path], object]) -> None:
    """Unpack `url` as `folder`. `verify` raises if the contents are not the corpus.

    Contents are checked in place of a hash because hosts rebuild their archives.
    """
    _download(url, folder, verify, _unzip)


def download_tar(url: str, folder: Path, verify: Callable[[Path], object]) -> None:
    """Like `download_zip`."""
    _download(url, folder, verify, _untar)


def _unzip(archive: Path, target: Path) -> None:
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(target)  # zipfile keeps every member inside the target.


def _untar(archive: Path, target: Path) -> None:
    with tarfile.open(archive) as opened:
        opened.extractall(target, filter="data")
        # tarfile stops at the last member, short of the checksum that ends a compressed stream.
        while opened.fileobj.read(1 << 20):
            pass


def _download(
    url: str, folder: Path, verify: Callable[[Path], object], unpack: Callable[[Path, Path], None]
) -> None:
    import pooch

    logger.info("Downloading %s", url)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as scratch:
            archive, unpacked = Path(scratch, "archive"), Path(scratch, "unpacked")
            pooch.HTTPDownloader()(url, str(archive), None)
            unpack(archive, unpacked)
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
