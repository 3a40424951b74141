"""From a path to the plain files of trips in it: folders are walked, archives unpacked within a limit."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO

from trajforge.errors import InputError
from trajforge.trips.options import Options

TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat", ".log", "")
KINDS = (*TEXT, ".parquet", ".geoparquet", ".xlsx", ".geojson", ".json", ".gpkg", ".shp", ".gpx", ".plt")
ARCHIVES = (".zip", ".gz")
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_DEEPEST = 3
_MOST_FILES = 100_000


@dataclass(frozen=True)
class File:
    path: Path
    name: PurePosixPath
    """What the user calls it: its place in their folder or archive."""

    @property
    def kind(self) -> str:
        suffix = self.name.suffix.lower()
        # Exports such as DiDi's `gps_20161101` or `fleet.2024.03` have no ending that names a format.
        return "" if suffix[1:].isdigit() else suffix


def files_in(path: Path, scratch: Path, options: Options) -> list[File]:
    """Every file of trips at `path`, in order of name. What is packed is unpacked into `scratch`."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_dir():
        inside = (each for each in sorted(path.rglob("*")) if each.is_file())
        found = [File(each, PurePosixPath(each.relative_to(path).as_posix())) for each in inside]
        found = [file for file in found if _wanted(file.name)]
    else:
        found = [File(path, PurePosixPath(path.name))]
    unpacker = _Unpacker(scratch, options)
    files = [plain for file in found for plain in unpacker.open(file)]
    if len(files) > 1:
        files = [file for file in files if file.kind in KINDS]
    if not files:
        raise InputError(f"{path.name} holds no file of trips ({', '.join(filter(None, KINDS))}).")
    options.allow_bytes(sum(file.path.stat().st_size for file in files))
    return files


def _wanted(name: PurePosixPath) -> bool:
    """Leaves out what systems and office programs put beside people's files."""
    if name.stem.lower() in ("readme", "license", "licence", "_success"):
        return False
    return not any(part.startswith((".", "__MACOSX", "~$")) and part != ".." for part in name.parts)


@dataclass
class _Unpacker:
    scratch: Path
    options: Options
    written: int = 0
    archives: int = 0
    members: int = 0

    def open(self, file: File, depth: int = 0) -> Iterator[File]:
        if file.kind not in ARCHIVES:
            yield file
            return
        if depth == _DEEPEST:
            raise InputError(f"{file.name} is packed more than {_DEEPEST} archives deep. Unpack it first.")
        self.archives += 1
        folder = self.scratch / str(self.archives)
        folder.mkdir()
        try:
            members = self._gunzip(file, folder) if file.kind == ".gz" else self._unzip(file, folder)
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{file.name} cannot be unpacked: {error}") from None
        for member in members:
            yield from self.open(member, depth + 1)

    def _gunzip(self, file: File, folder: Path) -> list[File]:
        name = file.name.with_suffix("")
        with gzip.open(file.path) as packed:
            return [self._copy(packed, File(folder / f"0{name.suffix.lower()}", name))]

    def _unzip(self, file: File, folder: Path) -> list[File]:
        with zipfile.ZipFile(file.path) as archive:
            members = [File(folder, PurePosixPath(name)) for name in sorted(set(archive.namelist()))]
            members = [
                member
                for member in members
                if _wanted(member.name)
                and member.kind in KINDS + ARCHIVES + _SHAPEFILE_PARTS
                and str(member.name) in archive.NameToInfo
            ]
            # Porto's published archive also holds a contest's cut-off test trips and its answer sheets.
            members = [member for member in members if member.name.name == "train.csv.zip"] or members
            self.members += len(members)
            if self.members > _MOST_FILES:
                raise InputError(f"{file.name} is over the limit of {_MOST_FILES:,} files.")
            entries = [archive.getinfo(str(member.name)) for member in members]
            self.options.allow_bytes(self.written + sum(entry.file_size for entry in entries))
            # Names inside an archive never become paths. A shapefile's parts still share their stem.
            stems: dict[PurePosixPath, int] = {}
            files = []
            for member, entry in zip(members, entries, strict=True):
                stem = stems.setdefault(member.name.with_suffix(""), len(stems))
                with archive.open(entry) as packed:
                    target = folder / f"{stem}{member.name.suffix.lower()}"
                    files.append(self._copy(packed, File(target, member.name)))
            return files

    def _copy(self, packed: IO[bytes] | BufferedIOBase, file: File) -> File:
        with file.path.open("wb") as plain:
            while chunk := packed.read(2**20):
                self.written += len(chunk)
                self.options.allow_bytes(self.written)
                plain.write(chunk)
        return file
