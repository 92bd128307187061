"""The networks of timm. Only this module imports PyTorch."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, suggestion
from svmkit.images.backbones import Extractor
from svmkit.images.defaults import BACKBONE
from svmkit.images.pictures import INSTALL

try:
    import timm
    import torch
except (ImportError, OSError, RuntimeError) as error:  # the last two come from mismatched builds
    raise InputError(
        f"A network needs timm and PyTorch, which cannot be imported ({error}). {INSTALL}. Or use --backbone pixels."
    ) from None


class Network(Extractor):
    """The input of a network's last layer. Images are normalised as in its training, but never cropped."""

    def __init__(self, name: str, weights: Path | None, device: str) -> None:
        self.name, self.device = _full_name(name), _device(device)
        self.module = _downloaded(self.name) if weights is None else _from_file(self.name, weights)
        self.module.eval().to(self.device)
        settings = timm.data.resolve_model_data_config(self.module)
        self.side = settings["input_size"][-1]
        self.mean, self.deviation = (
            255 * torch.tensor(settings[key], device=self.device).view(-1, 1, 1) for key in ("mean", "std")
        )

    def __call__(self, squares: Array) -> Array:
        with torch.inference_mode():
            # The channels stay last in memory, where convolutions are fastest.
            batch = torch.from_numpy(squares).to(self.device).permute(0, 3, 1, 2).float()
            try:
                features = self.module((batch - self.mean) / self.deviation).flatten(1).float().cpu().numpy()
            except torch.cuda.OutOfMemoryError:
                raise InputError(f"The device {self.device} is out of memory. Lower --batch-size.") from None
        if not np.isfinite(features).all():
            raise InputError(f"{self.name} gives features that are not finite. Check its weights.")
        return features


def _full_name(name: str) -> str:
    """With the tag of its weights, as timm's default may change. No name reaches outside timm's own list."""
    name = name.removeprefix("hf-hub:").removeprefix("hf_hub:").removeprefix("timm/")
    architecture, _, tag = name.partition(".")
    if not timm.is_model(architecture):
        usual = ["pixels", "vgg19", BACKBONE]
        advice = suggestion(name, [*usual, *timm.list_models()], most=len(usual))
        raise InputError(f"There is no backbone {name!r}. {advice} timm.list_models() has the others.")
    tagged = timm.list_pretrained(f"{architecture}.*")
    if tag and name not in tagged:
        raise InputError(f"{architecture} has no weights called {tag!r}. {suggestion(name, tagged)}")
    tag = tag or getattr(timm.models.get_pretrained_cfg(architecture), "tag", "")
    return f"{architecture}.{tag}" if tag else architecture


def _device(name: str) -> Any:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device {name!r} ({_gist(error)}). Give cpu, cuda, cuda:1 or mps.") from None
    return torch.device(name)


def _downloaded(name: str) -> Any:
    if not timm.models.is_model_pretrained(name):
        raise InputError(f"timm has no pretrained weights for {name}. Give --weights FILE, or another --backbone.")
    try:
        return timm.create_model(name, pretrained=True, num_classes=0)
    except Exception as error:  # The hub's client and its HTTP library share no base of errors.
        raise InputError(
            f"Cannot download the weights of {name} ({_gist(error)}). Fetch model.safetensors from "
            f"https://huggingface.co/timm/{name} and pass it as --weights, or choose another --backbone."
        ) from None


def _from_file(name: str, path: Path) -> Any:
    """Through timm's own loader, which renames the layers in the files of a network's original authors."""
    state, head = _tensors(path), getattr(timm.models.get_pretrained_cfg(name), "classifier", None) or ()
    prefixes = tuple(f"{layer}." for layer in ([head] if isinstance(head, str) else head))
    headless = {key: tensor for key, tensor in state.items() if not key.startswith(prefixes)}
    # If it knows of a classifier to drop, timm lets any layer be missing, and leaves it random.
    strict = {"classifier": None, "custom_load": False}
    for tensors, classes in ((headless, 0), (state, None)) if headless else ():
        with suppress(RuntimeError, LookupError, ValueError, AttributeError, TypeError):
            source = {"state_dict": tensors, **strict}
            module = timm.create_model(name, pretrained=True, num_classes=classes, pretrained_cfg_overlay=source)
            if classes is None:
                module.reset_classifier(0)
            return module
    raise InputError(f"The weights in {path} do not fit {name}. Name their network with --backbone.")


def _tensors(path: Path) -> dict[str, Any]:
    try:
        if path.suffix == ".safetensors":
            return timm.models.load_state_dict(str(path))
        state = torch.load(path, map_location="cpu", weights_only=True)
        state = next((state[key] for key in ("state_dict", "model") if key in state), state)
        return {key.removeprefix("module."): tensor for key, tensor in state.items()}
    except Exception:  # An unpickler can raise anything.
        raise InputError(
            f"{path} is damaged, or holds more than tensors, which could run code. "
            "Give a .safetensors file, or one from torch.save(model.state_dict(), file)."
        ) from None


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")[:160] or type(error).__name__
