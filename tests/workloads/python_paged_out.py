"""Sleeps in a function whose file name is on a page that is not resident, or is `forbidden`."""
import ctypes
import mmap
import sys
import tempfile
import time

NAME = b"/srv/paged_out.py"


class Path(str):
    """A subclass keeps a pointer to its characters, which can be aimed elsewhere."""


def sleeper():
    time.sleep(0.05)


def caller():
    sleeper()


with tempfile.TemporaryFile() as file:
    file.write(NAME + b"\0")
    file.flush()
    page = mmap.mmap(file.fileno(), 0)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
path = Path(NAME.decode())
ctypes.c_void_p.from_address(id(path) + str.__basicsize__ - 8).value = address
sleeper.__code__ = sleeper.__code__.replace(co_filename=path)
page.madvise(mmap.MADV_DONTNEED)
if sys.argv[1:] == ["forbidden"]:
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), mmap.PAGESIZE, 0)
print("ready", flush=True)
while True:
    caller()
