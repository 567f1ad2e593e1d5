"""Where a model's files are, and how they get there from a hub."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from herdbook.local import settings
from herdbook.model.errors import InvalidError, NotFoundError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_TOKENIZER = "tokenizer.json"
# The smallest first.
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class Files(NamedTuple):
    weights: Path
    tokenizer: Path


def is_hub_name(model: str) -> bool:
    return bool(_HUB_NAME.fullmatch(model))


def folder_of(model: str) -> Path:
    return settings.setting_path(f"models/{model}" if is_hub_name(model) else model)


def files_of(model: str) -> Files:
    folder = folder_of(model)
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if weights and (folder / _TOKENIZER).is_file():
        return Files(weights, folder / _TOKENIZER)
    if is_hub_name(model):
        raise NotFoundError(f"The model {model} is not downloaded. Run `herdbook semantic on`.")
    raise NotFoundError(
        f"{folder} holds no model. Put {_TOKENIZER} and model.onnx there, or choose another "
        "with `herdbook semantic on --model`."
    )


def download(model: str) -> None:
    """The only use of the network in search, and only at a person's command."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import HfApi

    hub = HfApi()
    try:
        offered = hub.list_repo_files(model)
        weights = next((name for name in _WEIGHTS if name in offered), None)
        if weights is None or _TOKENIZER not in offered:
            raise InvalidError(
                f"{model} has no ONNX weights with a {_TOKENIZER}. Choose a model that has both, "
                f"such as {DEFAULT_MODEL}."
            )
        for name in (_TOKENIZER, weights):
            hub.hf_hub_download(model, name, local_dir=folder_of(model))
    except InvalidError:
        raise
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise NotFoundError(
            f"{model} could not be downloaded ({cause}). Check its name and the network, or give "
            "a folder that holds the model."
        ) from error
