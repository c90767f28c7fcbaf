"""What a model's config says about how to load it."""

from typing import Any

import transformers
from transformers import PreTrainedConfig


def auto_class(config: PreTrainedConfig) -> Any:
    """Return the class that loads this model for next-token prediction, or None. An image-text model gets only text."""
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForCausalLM
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return transformers.AutoModelForImageTextToText
    return None


def quantization_of(config: PreTrainedConfig) -> dict[str, Any]:
    """Return the settings by which the checkpoint is quantized. They are empty if it is not."""
    stated = (getattr(each, "quantization_config", None) for each in (config, config.get_text_config()))
    return dict(next(filter(None, stated), {}))
