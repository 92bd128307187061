"""The parts that are installed, found through the entry-point group `svmkit`."""

import inspect
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from svmkit.errors import InputError, suggestion
from svmkit.parts.base import Part

KINDS = ("variant", "loss", "regularizer", "constraint", "kernel", "weighting", "formulation", "solver")

hookimpl = pluggy.HookimplMarker("svmkit")


class _Hooks:
    @pluggy.HookspecMarker("svmkit")
    def svmkit_register(self, registry: "Registry") -> None:
        """Call `registry.add(part)` for each of the plugin's parts."""


@dataclass
class Plugin:
    """One entry point: its package, the parts that it added, and what went wrong."""

    package: str
    version: str
    parts: list[type[Part]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Registry:
    """Part classes by kind and name."""

    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self._parts: dict[str, dict[str, type[Part]]] = {kind: {} for kind in KINDS}
        self._loading: Plugin | None = None

    def add(self, part: type[Part]) -> None:
        """Make a part available by its name. A name is never taken from the part that has it."""
        if fault := self._fault(part):
            if self._loading is None:
                raise InputError(fault)
            self._loading.errors.append(fault)
            return
        self._parts[part.kind][part.name] = part
        if self._loading:
            self._loading.parts.append(part)

    def parts(self, kind: str) -> dict[str, Any]:
        """The classes of one kind, by name."""
        if kind not in KINDS:
            raise InputError(f"There is no kind of part called {kind!r}. {suggestion(kind, KINDS)}")
        return dict(self._parts[kind])

    def find(self, kind: str, name: str) -> Any:
        """The class of a part, or an error that suggests the nearest name."""
        if name in self._parts[kind]:
            return self._parts[kind][name]
        message = f"There is no {kind} called {name!r}. {suggestion(name, self._parts[kind])}"
        for other in KINDS:
            if name in self._parts[other]:
                message += f" ({name} is a {other}.)"
        if any(plugin.errors for plugin in self.plugins):
            message += " A plugin failed to load: see `svmkit plugins`."
        raise InputError(message)

    def package(self, part: type[Part]) -> str | None:
        """The package that a part came from, unless it was added at run time."""
        return next((plugin.package for plugin in self.plugins if part in plugin.parts), None)

    def load(self, entry: EntryPoint) -> None:
        """Run one plugin's hook. Whatever goes wrong is recorded, and stays with that plugin."""
        plugin = Plugin(*((entry.dist.name, entry.dist.version) if entry.dist else (entry.name, "")))
        self.plugins.append(plugin)
        # A manager for each plugin, as a shared one neither isolates failures nor says whose they are.
        manager = pluggy.PluginManager("svmkit")
        manager.add_hookspecs(_Hooks)
        self._loading = plugin
        try:
            manager.register(entry.load())
            manager.check_pending()
            if not manager.hook.svmkit_register.get_hookimpls():
                plugin.errors.append(f"{entry.value} has no function svmkit_register marked @svmkit.hookimpl.")
            manager.hook.svmkit_register(registry=self)
        except Exception as error:
            plugin.errors.append(f"{type(error).__name__}: {error}")
        finally:
            self._loading = None

    def _fault(self, part: type[Part]) -> str | None:
        if not (isinstance(part, type) and issubclass(part, Part) and getattr(part, "kind", None) in KINDS):
            return f"{part!r} is not a part. Add a subclass of one of svmkit's interfaces, such as PiecewiseLoss."
        if not getattr(part, "name", "").isidentifier():
            return f"{part.__name__} needs a `name` of letters, digits and underscores."
        if inspect.isabstract(part):
            missing = ", ".join(sorted(part.__abstractmethods__))  # type: ignore[attr-defined]
            return f"The {part.kind} {part.name} must define: {missing}."
        if (holder := self._parts[part.kind].get(part.name, part)) is not part:
            owner = self.package(holder) or holder.__module__
            return f"The {part.kind} name {part.name!r} is taken by {owner}. Choose another."
        return None


@cache
def registry() -> Registry:
    """The registry of this process. svmkit's own parts load first, then other packages by name."""
    found = Registry()
    packages = {entry: entry.dist.name if entry.dist else "" for entry in entry_points(group="svmkit")}
    for entry in sorted(packages, key=lambda entry: (packages[entry] != "svmkit", packages[entry], entry.name)):
        found.load(entry)
    return found
