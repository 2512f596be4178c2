"""A warm interpreter: it imports what every module needs once, then forks for each task.

A request is a line of JSON and then the module's arguments. The reply is one byte before
the module starts, then a line with its status and the sizes of its stdout and stderr, then
those. An interpreter that is no longer like a new one exits in place of the first byte.
"""

from __future__ import annotations

import sys

sys.path[:] = [entry for entry in sys.path if entry]

import atexit
import contextlib
import functools
import gc
import importlib
import importlib.util
import io
import json
import os
import re
import runpy
import select
import site
import time
import traceback
from types import CodeType, ModuleType
from typing import Any, BinaryIO, NoReturn

LINK = 3
# The line that starts this file has opened the link, and may have read ahead.
link: BinaryIO = globals()["link"]

# Parts of the standard library that are slow to import, and whose import reads nothing that a task may change.
SHARED_IMPORT = re.compile(
    rb"^ *(?:import|from) +(base64|configparser|csv|difflib|email\.[a-z.]+|filecmp|glob|gzip|hmac|http\.[a-z]+|"
    rb"ssl|tarfile|urllib\.[a-z]+|uuid|xml\.[A-Za-z.]+|zipfile)\b",
    re.MULTILINE,
)


def stamps(paths: list[str]) -> list[tuple[int, int] | None]:
    found: list[tuple[int, int] | None] = []
    for path in paths:
        try:
            info = os.stat(path)
            found.append((info.st_ino, info.st_ctime_ns))
        except OSError:
            found.append(None)
    return found


def read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def rehearse(basic: Any) -> None:
    """Run the pure parts of AnsibleModule, so that no task has to fill their caches or wait for Python to tune them."""
    kinds = {"str": "x", "int": 1, "bool": True, "list": ["x"], "dict": {"x": None}, "path": "/", "raw": 1}
    spec = {kind: {"type": kind} for kind in kinds}
    for _ in range(10):
        decoder = basic._json.get_module_decoder("legacy", basic._json.Direction.CONTROLLER_TO_MODULE)
        encoder = basic._json.get_module_encoder("legacy", basic._json.Direction.MODULE_TO_CONTROLLER)
        given = basic.copy.deepcopy(json.loads(json.dumps(kinds), cls=decoder))
        checked = basic.ModuleArgumentSpecValidator(spec).validate(given).validated_parameters
        json.dumps(basic.remove_values(checked, set()), cls=encoder)
        basic.heuristic_log_sanitize("x", set())


class Warmth:
    """What has been imported, and from where."""

    def __init__(self, payload: str) -> None:
        self.watched = [sys.executable, site.getusersitepackages(), *site.getsitepackages(), *sys.path]
        self.stamps = stamps(self.watched)
        self.payload = payload
        self.alike = {payload}
        sys.path.insert(0, payload)
        self.basic: Any = importlib.import_module("ansible.module_utils.basic")
        # Every run of a module would import these for itself.
        profiles = "ansible.module_utils._internal._json._profiles._module_legacy_"
        for name in (profiles + "c2m", profiles + "m2c", "pkgutil"):
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
        with contextlib.suppress(Exception):  # It only saves time.
            rehearse(self.basic)
        files = [(module, getattr(module, "__file__", None) or "") for module in list(sys.modules.values())]
        self.modules = [(module, file[len(payload) :]) for module, file in files if file.startswith(payload + "/")]
        self.sources = {file: read(payload + file) for _, file in self.modules}
        self.packages = [(module, os.path.dirname(file)) for module, file in self.modules if file.endswith("/__init__.py")]

    def suits(self, payload: str) -> bool:
        """No package has been installed since, and the payload has the very code that is loaded."""
        if payload not in self.alike:
            if any(read(payload + file) != source for file, source in self.sources.items()):
                return False
            self.alike.add(payload)
        return stamps(self.watched) == self.stamps

    def move_to(self, payload: str) -> None:
        sys.path[sys.path.index(self.payload)] = payload
        for package, folder in self.packages:
            package.__path__ = [payload + folder]


class Program:
    """A module, loaded as far as can be done without running any of its payload's code."""

    def __init__(self, warmth: Warmth, payload: str, main: str) -> None:
        *folders, _ = main.split(".")
        self.packages: list[ModuleType] = []
        for depth in range(1, len(folders) + 1):
            name = ".".join(folders[:depth])
            path = os.path.join(payload, *folders[:depth], "__init__.py")
            if name in sys.modules:
                continue
            if read(path) != b"":
                break
            self.packages.append(importlib.util.module_from_spec(spec_of(name, path)))
        self.spec = spec_of(main, os.path.join(payload, *main.split(".")) + ".py")
        self.code: CodeType | None = None
        with contextlib.suppress(Exception):  # The task will meet it again, and report it.
            self.code = self.spec.loader.get_code(main)
        for name in shared_imports(warmth, payload):
            with contextlib.suppress(ImportError):
                importlib.import_module(name)

    def run(self, known: dict[str, str]) -> None:
        """Do as runpy.run_module does. Only a task's own process may call this."""
        for package in self.packages:
            sys.modules[package.__name__] = package
            outer, _, name = package.__name__.rpartition(".")
            if outer:
                setattr(sys.modules[outer], name, package)
        importlib.import_module(self.spec.parent)
        code = self.code or self.spec.loader.get_code(self.spec.name)
        runpy._run_module_code(code, known, "__main__", self.spec)  # type: ignore[attr-defined]


program_for = functools.lru_cache(maxsize=64)(Program)


def spec_of(name: str, path: str) -> Any:
    return importlib.util.spec_from_file_location(name, path)


def shared_imports(warmth: Warmth, payload: str) -> list[str]:
    """What a payload names of SHARED_IMPORT, in the files that are not loaded yet."""
    names: list[bytes] = []
    for folder, _, files in os.walk(payload):
        for file in files:
            path = os.path.join(folder, file)
            if file.endswith(".py") and path[len(payload) :] not in warmth.sources:
                names += SHARED_IMPORT.findall(read(path) or b"")
    return [name.decode() for name in names]


def describe(error: BaseException) -> dict[str, object]:
    trace = error.__traceback__
    while trace and trace.tb_next and trace.tb_frame.f_globals.get("__name__") in ("runpy", "drover"):
        trace = trace.tb_next
    return {
        "error": f"{type(error).__name__}: {error}",
        "frames": [{"file": frame.filename, "line": frame.lineno} for frame in traceback.extract_tb(trace)],
        "traceback": "".join(traceback.format_exception(type(error), error, trace)),
    }


def stop_at_withheld() -> None:
    """In a server's job, end a module that looks for a variable which its client has and did not send."""
    names = frozenset(filter(None, os.environ.pop("DROVER_WITHHELD", "").split("=")))
    environment: Any = type(os.environ)
    get = environment.__getitem__

    def get_unless_withheld(self: object, name: object) -> object:
        try:
            return get(self, name)
        except KeyError:
            if name not in names:
                raise
        message = f"the environment variable {name} was not sent to the job; send it with --send-env {name}"
        os.write(1, b"\n" + json.dumps({"failed": True, "msg": message, "_drover_withheld": name}).encode() + b"\n")
        os._exit(1)

    if names:
        environment.__getitem__ = get_unless_withheld


def run(warmth: Warmth, program: Program, request: dict[str, Any], args: bytes) -> int:
    try:
        warmth.move_to(request["payload"])
        os.chdir(request["cwd"] or "/")
        os.environ.update(request["env"] or {})
        time.tzset()
        stop_at_withheld()
        warmth.basic._ANSIBLE_ARGS, warmth.basic._ANSIBLE_PROFILE = args, request["profile"]
        # A module that starts itself again under another Python looks for these.
        program.run({"_module_fqn": request["main"], "_modlib_path": request["payload"]})
    except SystemExit as end:
        if isinstance(end.code, int) or end.code is None:
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except BaseException as error:  # noqa: BLE001 (a module may raise anything)
        print("\n" + json.dumps({"_drover_crash": describe(error)}), file=sys.__stdout__)
        return 1
    return 0


def finish(status: int) -> NoReturn:
    """Do what modules rely on at exit. Taking the whole interpreter down costs more than most tasks."""
    try:
        if threading := sys.modules.get("threading"):
            threading._shutdown()
        atexit._run_exitfuncs()
        files = [each for each in gc.get_objects() if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)]
        for file in (*files, sys.stdout, sys.stderr, sys.__stdout__):
            with contextlib.suppress(OSError, ValueError):
                if file:
                    file.flush()
        del files
        gc.collect()
    finally:
        os._exit(status & 0xFF)


def collect(child: int, pipes: list[int], limit: int) -> tuple[int, list[bytearray]]:
    """Read a child's output until it has ended, even if a daemon keeps the pipes open."""
    output = {pipe: bytearray() for pipe in pipes}
    waiting, ended, status = list(pipes), 0, 0
    while waiting and not ended:
        ended, status = os.waitpid(child, os.WNOHANG)
        for pipe in select.select(waiting, [], [], 0 if ended else 0.05)[0]:
            data = os.read(pipe, 1 << 20 if ended else 1 << 16)
            output[pipe] += data
            if len(output[pipe]) > limit:
                os.kill(child, 9)
            if not data or len(output[pipe]) > limit:
                waiting.remove(pipe)
    if not ended:
        status = os.waitpid(child, 0)[1]
    for pipe in pipes:
        os.close(pipe)
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status), list(output.values())


def serve(warmth: Warmth, request: dict[str, Any], replies: BinaryIO) -> None:
    args = link.read(request["size"])
    (out, child_out), (err, child_err) = os.pipe(), os.pipe()
    os.write(LINK, b"+")
    program = program_for(warmth, request["payload"], request["main"])
    gc.freeze()  # A collection in a child would copy every page.
    if (child := os.fork()) == 0:
        status = 1
        try:
            os.dup2(child_out, 1)
            os.dup2(child_err, 2)
            link.close()
            for descriptor in (out, err, child_out, child_err):
                os.close(descriptor)
            gc.enable()
            status = run(warmth, program, request, args)
        finally:
            finish(status)
    os.close(child_out)
    os.close(child_err)
    status, (stdout, stderr) = collect(child, [out, err], request["limit"])
    replies.write(b"%d %d %d\n" % (status, len(stdout), len(stderr)) + stdout + stderr)
    replies.flush()


def main() -> NoReturn:
    gc.disable()
    request = json.loads(link.readline())
    warmth = Warmth(request["payload"])
    sys.stdout.flush()
    os.dup2(0, 1)
    os.dup2(0, 2)
    replies = os.fdopen(LINK, "wb", closefd=False)
    while True:
        serve(warmth, request, replies)
        line = link.readline()
        if not line or not warmth.suits((request := json.loads(line))["payload"]):
            os._exit(0)


__name__ = "drover"
main()
