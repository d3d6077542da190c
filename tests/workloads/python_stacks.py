"""Sleeps under many kinds of Python stack, and prints each as Python itself sees it.

Usage: python_stacks.py EXTENSION ending|open

`ending` sleeps briefly under each stack in turn. `open` parks a thread under each for good.
"""
import importlib.machinery
import importlib.util
import json
import os
import sys
import threading
import time
import traceback

loader = importlib.machinery.ExtensionFileLoader("python_extension", sys.argv[1])
extension = importlib.util.module_from_spec(importlib.util.spec_from_loader(loader.name, loader))
stacks = []
noted = threading.Semaphore(0)


def note():
    """Records the caller's stack, and returns how long it should sleep."""
    stacks.append([[getattr(frame.f_code, "co_qualname", frame.f_code.co_name),
                    frame.f_code.co_filename, line]
                   for frame, line in traceback.walk_stack(sys._getframe(1))])
    noted.release()
    return 0.005 if sys.argv[2] == "ending" else 1000


def compiled(source, file):
    return lambda: exec(compile(source, file, "exec"), dict(globals()))


def generator():
    def inner():
        yield
        time.sleep(note())

    def outer():
        yield from inner()
    list(outer())


def thrown_into():
    def inner():
        try:
            yield
        except KeyError:
            time.sleep(note())
            yield

    def outer():
        yield from inner()
    running = outer()
    next(running)
    running.throw(KeyError())


def coroutine():
    import asyncio

    async def handler():
        await asyncio.sleep(0)
        time.sleep(note())

    async def serve():
        await handler()
    asyncio.run(serve())


def constructor():
    class Client:
        def __init__(self, last):
            if last:
                time.sleep(note())
    # Once the call is specialised, 3.13 runs it over a frame that tracebacks hide.
    for turn in range(100):
        Client(turn == 99)


def callback():
    def key(item):
        time.sleep(note())
    sorted([1], key=key)


def backward_jump():
    for turn in range(2):
        if turn:
            print(
                *[time.sleep(note()) or "" for _ in "x"],
                end="",
            )
        else:
            continue


def library():
    def hook(value):
        time.sleep(note())
    json.loads("{}", object_hook=hook)


def nested(depth=100):
    if depth:
        extension.call(lambda: nested(depth - 1))
    else:
        time.sleep(note())


def shallow(depth=5):
    if depth:
        extension.call(lambda: shallow(depth - 1))
    else:
        time.sleep(note())


def recursive(depth=1000):
    if depth:
        recursive(depth - 1)
    else:
        time.sleep(note())


class OddPath(str):
    """Its characters are not stored in the object itself."""


CASES = [
    generator, thrown_into, coroutine, constructor, callback, backward_jump, library, nested,
    shallow, recursive,
    compiled("def café(): time.sleep(note())\ncafé()", "/srv/é.py"),
    compiled("def 待つ(): time.sleep(note())\n待つ()", "/srv/日本.py"),
    compiled("def 𠮷(): time.sleep(note())\n𠮷()", "/srv/🐍.py"),
    compiled("def odd(): time.sleep(note())\nodd()", OddPath("/srv/odd.py")),
    compiled("def long():\n" + " x = len\n" * 5000 + "\n" * 700 + " time.sleep(note())\nlong()",
             "/srv/long.py"),
]

sys.setrecursionlimit(5000)
if sys.argv[2] == "ending":
    time.sleep(0.2)  # for offcpu to find the runtime, also on a busy machine
    for case in CASES:
        case()
    print(json.dumps(stacks))
else:
    for case in CASES:
        threading.Thread(target=case).start()
        noted.acquire()
    note(); print("ready", json.dumps(stacks), flush=True); os.read(0, 1)  # noqa: E702
