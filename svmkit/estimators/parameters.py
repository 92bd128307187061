"""scikit-learn's parameter protocol, for estimators whose hyperparameters depend on their parts."""

from contextlib import suppress
from functools import cache
from inspect import signature
from typing import Any, Self

from sklearn.base import BaseEstimator

from svmkit.base.errors import InputError
from svmkit.fitting.recipe import CHOICES, Recipe
from svmkit.parts import carrying


class Composed(BaseEstimator):
    """An estimator made of parts. Each part's fields are parameters too, by path or by bare name.

    A part left as None is the variant's own. Hyperparameters are kept as they were given, and are
    applied to the parts at `fit`.
    """

    variant: Any
    _settings: dict[str, Any]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {name: getattr(self, name) for name in self._get_param_names()}
        if deep:
            # As in scikit-learn, invalid parameters can be listed, and fail only at `fit`.
            with suppress(InputError):
                fields = self.recipe().hyperparameters
                params |= {path.removeprefix("formulation__"): value for path, value in fields.items()}
        return params | self._settings

    def settings(self) -> dict[str, Any]:
        """The hyperparameters that were given, by their names as typed."""
        return dict(self._settings)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Replacing a part forgets the paths into the old one, but not the bare names."""
        fixed = self._get_param_names()
        current = self.get_params(deep=not params.keys() <= {*fixed})
        changed = {name: value for name, value in params.items() if name not in current or current[name] is not value}
        replaced = tuple(f"{name}__" for name in changed)
        settings = {name: value for name, value in self._settings.items() if not name.startswith(replaced)}
        fresh = {
            name: value
            for name, value in params.items()
            if name not in fixed and (name in changed or name.startswith(replaced))
        }
        choices = {name: params.get(name, getattr(self, name)) for name in CHOICES}
        if fresh:
            recipe = Recipe.of(params.get("variant", self.variant), choices | settings | fresh)
            # A new value also overrides the same field under its other name.
            paths = {recipe.path(name) for name in fresh if name not in recipe.switches}
            settings = {n: v for n, v in settings.items() if n in recipe.switches or recipe.path(n) not in paths}
        self.__dict__.update({name: params[name] for name in fixed if name in params}, _settings=settings | fresh)
        return self

    def __getattr__(self, name: str) -> Any:
        """Hyperparameters read as attributes, as `model.C` does."""
        if self._may_be_setting(name):
            with suppress(InputError):
                recipe = self.recipe()
                return recipe.hyperparameters[recipe.path(name)]
        # Look again, so that a property's own AttributeError comes through.
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Assigning to a part or a hyperparameter is `set_params`."""
        own = name in vars(self) or hasattr(type(self), name)
        if self._may_be_setting(name) and (name in CHOICES or (not own and hasattr(self, name))):
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return False

    def __getstate__(self) -> dict[str, Any]:
        """Parts that were added at run time go along: to a search's worker, any that a grid might name."""
        state, added = super().__getstate__(), carrying.added_at_run_time()
        if added and self.__sklearn_is_fitted__():
            with suppress(InputError):
                used = set(map(type, self.recipe().parts()))
                added = [part for part in added if part in used]
        return state | {"_added": carrying.pack(added)} if added else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        carrying.unpack(state.pop("_added", {}))
        super().__setstate__(state)

    @classmethod
    def _get_param_names(cls) -> list[str]:
        """The constructor's named arguments. scikit-learn's method of this name is private, so it is not relied on."""
        return list(_named_arguments(cls))  # type: ignore[arg-type]

    def _may_be_setting(self, name: str) -> bool:
        return "_settings" in vars(self) and name == name.strip("_")

    def recipe(self) -> Recipe:
        """The parts that the parameters stand for."""
        return Recipe.of(self.variant, {name: getattr(self, name) for name in CHOICES} | self._settings)


@cache
def _named_arguments(kind: type) -> list[str]:
    return sorted(name for name, given in signature(kind).parameters.items() if given.kind != given.VAR_KEYWORD)
