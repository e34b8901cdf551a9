"""A sandbox's private folder, seen from outside. Whatever is in it may be a candidate's trap."""

import contextlib
import os
import subprocess
from pathlib import PurePosixPath

from pavo.errors import ArgumentError


def write_file(folder: str, name: str, text: str) -> None:
    """Follows no link, and replaces the file, so that nothing outside the folder is written."""
    path = PurePosixPath(name)
    if path.is_absolute() or not path.parts or ".." in path.parts:
        raise ArgumentError(f"{name!r} is not the name of a file inside the sandbox's folder")
    contents = text.encode(errors="surrogatepass")
    with contextlib.ExitStack() as opened:

        def enter(part: str, parent: int | None) -> int:
            child = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            opened.callback(os.close, child)
            return child

        parent = enter(folder, None)
        for part in path.parts[:-1]:
            with contextlib.suppress(FileExistsError):
                os.mkdir(part, dir_fd=parent)
            parent = enter(part, parent)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path.name, dir_fd=parent)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(path.name, flags, 0o644, dir_fd=parent), "wb") as file:
            file.write(contents)


def remove(folder: str) -> None:
    try:
        for name in os.listdir(folder):
            os.unlink(os.path.join(folder, name))
        os.rmdir(folder)
    except FileNotFoundError:
        pass
    except OSError:
        # shutil.rmtree gives up on folders that are unreadable, or nested too deeply.
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, "--", folder], stderr=subprocess.DEVNULL, check=False)
