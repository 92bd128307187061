"""The parts that are installed, found through the entry-point group `svmkit`."""

import re
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

import pluggy

from svmkit.base.errors import InputError, suggestion, warn
from svmkit.parts.base import KINDS, Part
from svmkit.parts.definition import fault_in

P = TypeVar("P", bound=type[Part])

hookimpl = pluggy.HookimplMarker("svmkit")
# Re-entrant, as a plugin may look up a part while it is being loaded.
_lock = threading.RLock()


class _Hooks:
    @pluggy.HookspecMarker("svmkit")
    def svmkit_register(self, registry: "Registry") -> None:
        """Call `registry.add(part)` for each of the plugin's parts."""


@dataclass(eq=False)
class Plugin:
    """One entry point: its package, the parts that it added, and what went wrong."""

    entry: EntryPoint
    package: str
    version: str
    parts: list[type[Part]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Registry:
    """Part classes by kind and name."""

    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self._parts: dict[str, dict[str, type[Part]]] = {kind: {} for kind in KINDS}
        self._owners: dict[type[Part], str] = {}
        self._rivals: dict[type[Part], str] = {}
        self._loading: Plugin | None = None
        self._waiting: list[Plugin] = []

    def add(self, part: P) -> P:
        """Make a part's class available by its name. It returns the class, so it can serve as a decorator.

        It never takes a name from another part. The one exception is a class that was added at run time and is defined
        again, as when a notebook's cell is run twice. The new definition then replaces it, with a warning.
        """
        with _lock:
            self._add(part)
        return part

    def _add(self, part: type[Part]) -> None:
        if fault := fault_in(part) or self._clash(part):
            if self._loading is None:
                raise InputError(fault)
            self._loading.errors.append(fault)
        elif self._parts[part.kind].get(part.name) is not part:
            if part.name in self._parts[part.kind]:
                warn(f"The {part.kind} {part.name} was replaced by its new definition.")
            self._parts[part.kind][part.name] = part
            if self._loading:
                self._loading.parts.append(part)
                self._owners[part] = self._loading.package

    def parts(self, kind: str) -> dict[str, Any]:
        """The classes of one kind, by name."""
        if kind not in KINDS:
            raise InputError(f"There is no kind of part called {kind!r}. {suggestion(kind, KINDS)}")
        self._load_waiting()
        return dict(self._parts[kind])

    def find(self, kind: str, name: str) -> Any:
        """The class of a part, or an error that suggests the nearest name."""
        if part := self.parts(kind).get(name):
            if rival := self._rivals.get(part):
                warn(
                    f"Both {self.package(part)} and {rival} have a {kind} called {name}, and the first one's is used. "
                    "Uninstall the one that you do not mean."
                )
            return part
        message = f"There is no {kind} called {name!r}. {suggestion(name, self._parts[kind])}"
        for other in KINDS:
            if name in self._parts[other]:
                message += f" ({name} is a {other}.)"
        raise InputError(message + self.mention_faults())

    def package(self, part: type[Part]) -> str | None:
        """The package that a part came from, unless it was added at run time."""
        return self._owners.get(part)

    def mention_faults(self) -> str:
        return " A plugin failed to load: see `svmkit plugins`." * any(plugin.errors for plugin in self.plugins)

    def forget(self, part: type[Part]) -> None:
        del self._parts[part.kind][part.name]

    def _clash(self, part: type[Part]) -> str | None:
        if (part.kind, part.name) == ("solver", "auto"):
            return "The solver name 'auto' is taken by svmkit. Choose another."
        holder = self._parts[part.kind].get(part.name, part)
        owner = self.package(holder)
        redefined = (holder.__module__, holder.__qualname__) == (part.__module__, part.__qualname__)
        if holder is part or (redefined and not owner and not self._loading):
            return None
        # Between two other packages only the alphabet decides, so the holder may be the newcomer.
        if self._loading and owner not in (None, "svmkit", self._loading.package):
            self._rivals[holder] = self._loading.package
        return f"The {part.kind} name {part.name!r} is taken by {owner or holder.__module__}. Choose another."

    def _load_waiting(self) -> None:
        """Load each plugin in turn, but for one whose own import is what asked for the registry."""
        for plugin in list(self._waiting):
            if not self._try_to_load(plugin):
                # This waits if the import is another thread's, which may need the lock, and returns if it is our own.
                with suppress(Exception, SystemExit):
                    import_module(plugin.entry.module)
                self._try_to_load(plugin)

    def _try_to_load(self, plugin: Plugin) -> bool:
        """False if the plugin's module is still being imported."""
        with _lock:
            if plugin in self._waiting and not self._loading:
                if getattr(getattr(sys.modules.get(plugin.entry.module), "__spec__", None), "_initializing", False):
                    return False
                self._load(plugin)
                self._waiting.remove(plugin)
        return True

    def _load(self, plugin: Plugin) -> None:
        """Run one plugin's hook. Whatever goes wrong is recorded, and stays with that plugin."""
        # A manager for each plugin, as a shared one neither isolates failures nor says whose they are.
        manager = pluggy.PluginManager("svmkit")
        manager.add_hookspecs(_Hooks)
        self._loading = plugin
        try:
            manager.register(plugin.entry.load())
            manager.hook.svmkit_register(registry=self)
            manager.check_pending()
            if not manager.hook.svmkit_register.get_hookimpls():
                plugin.errors.append(f"{plugin.entry.value} has no function svmkit_register marked @svmkit.hookimpl.")
        except pluggy.PluginValidationError as error:
            plugin.errors.append(f"The one hook is svmkit_register(registry): {' '.join(str(error).split())}")
        except (Exception, SystemExit) as error:
            plugin.errors.append(f"{type(error).__name__}: {error}")
        finally:
            self._loading = None


def same_package(one: str, other: str) -> bool:
    """Installers ignore case, and take dots, hyphens and underscores alike."""
    return len({re.sub(r"[-_.]+", "-", name).lower() for name in (one, other)}) == 1


def registry() -> Registry:
    """The registry of this process. svmkit's own parts load first, then other packages by name."""
    # `cache` does not lock, so threads that come at once would each make a registry.
    with _lock:
        found = _discovered()
    found._load_waiting()
    return found


@cache
def _discovered() -> Registry:
    found = Registry()
    for entry in entry_points(group="svmkit"):
        about = entry.dist.metadata if entry.dist else {"Name": entry.name, "Version": ""}
        found.plugins.append(Plugin(entry, about["Name"], about["Version"]))
    found.plugins.sort(key=lambda plugin: (plugin.package != "svmkit", plugin.package, plugin.entry.name))
    found._waiting = list(found.plugins)
    return found


registry.cache_clear = _discovered.cache_clear  # type: ignore[attr-defined]
