"""A FUSE file system that keeps a name as it was given, and finds it in any case and normal form, as APFS does.

Git on a Mac composes the names that it lists, so that is how this disk shows them to git. Run: SCRIPT BACKING MOUNT.
"""

import os
import sys
import unicodedata
from contextlib import suppress
from pathlib import Path

import mfusepy

STATUS = ("st_mode", "st_nlink", "st_size", "st_uid", "st_gid", "st_ino")


def folded(name):
    return unicodedata.normalize("NFD", name).casefold()


class FoldingDisk(mfusepy.Operations):
    use_ns = True

    def __init__(self, backing):
        self.backing = backing

    def place(self, path):
        if os.path.lexists(self.backing + path):
            return self.backing + path
        folder, name = os.path.split(path)
        folder = self.place(folder)
        return os.path.join(folder, next((each for each in os.listdir(folder) if folded(each) == folded(name)), name))

    def getattr(self, path, fh=None):
        status = os.lstat(self.place(path))
        times = {name: getattr(status, f"{name}_ns") for name in ("st_atime", "st_mtime", "st_ctime")}
        return {name: getattr(status, name) for name in STATUS} | times

    def readdir(self, path, fh):
        names = os.listdir(self.place(path))
        with suppress(OSError):
            if Path(f"/proc/{mfusepy.fuse_get_context()[2]}/comm").read_text() == "git\n":
                names = [unicodedata.normalize("NFC", name) for name in names]
        return [(name, {"st_ino": 1}, 0) for name in (".", "..", *names)]  # The C library skips an inode of 0.

    def rename(self, old, new):
        source, target = self.place(old), self.place(new)
        os.rename(source, os.path.join(os.path.dirname(target), os.path.basename(new)) if source == target else target)

    def open(self, path, flags):
        return os.open(self.place(path), flags)

    def create(self, path, mode, fi=None):
        return os.open(self.place(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)

    def truncate(self, path, length, fh=None):
        os.truncate(self.place(path), length)

    def utimens(self, path, times=None):
        os.utime(self.place(path), **({"ns": times} if times else {}))

    def chmod(self, path, mode):
        os.chmod(self.place(path), mode)

    def mkdir(self, path, mode):
        os.mkdir(self.place(path), mode)

    def rmdir(self, path):
        os.rmdir(self.place(path))

    def unlink(self, path):
        os.unlink(self.place(path))


if __name__ == "__main__":
    uncached = dict.fromkeys(("entry_timeout", "attr_timeout", "negative_timeout"), 0)
    mfusepy.FUSE(FoldingDisk(sys.argv[1]), sys.argv[2], foreground=True, nothreads=True, use_ino=True, **uncached)
