"""Checks that a cluster has the same svmkit and plugins as this process, before any work goes there."""

from collections.abc import Iterable
from importlib import metadata
from typing import Any

from svmkit.base.errors import InputError
from svmkit.parts.base import Part
from svmkit.parts.registry import registry


def check_installations(client: Any, parts: Iterable[Part]) -> None:
    """The scheduler counts too, as it unpickles the tasks. Parts that were added at run time travel with the model."""
    packages = {registry().package(type(part)) or "svmkit" for part in parts} - {"svmkit"}
    plugins = {plugin.package: plugin.version for plugin in registry().plugins}
    for package in ("svmkit", *sorted(packages)):
        # A function of the standard library, which a machine without svmkit can run too.
        answers = client.run(metadata.version, package, on_error="return")
        found = {f"The worker at {address}": answer for address, answer in answers.items()}
        if package == "svmkit":
            found["The scheduler"] = _on_scheduler(client, package)
        own = plugins[package]
        for machine, answer in found.items():
            # Any other error is from a worker that has just died.
            if isinstance(answer, ImportError | str) and answer != own:
                has = f"has {package} {answer}" if isinstance(answer, str) else f"lacks {package}"
                raise InputError(
                    f"{machine} {has}, and this machine has {own}. Install {package}=={own} there, and restart it."
                )


def _on_scheduler(client: Any, package: str) -> str | ImportError:
    try:
        return client.run_on_scheduler(metadata.version, package)
    except ImportError as error:
        return error
