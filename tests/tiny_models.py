"""Tiny random models with a tokenizer of their own, for tests that need no network."""

from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "<|{{ message.role }}|>\n{{ message.content }}{{ eos_token }}\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)
SLIDING_WINDOW = 24

CORPUS = (
    "Context: Peggy has 5 apples. Walter has 2 more apples than Peggy. Judy's mother has 3 fewer apples "
    "than Judy's son. Zoe doesn't have 4 more apples than Walter.\n"
    "Question: How many apples does Walter have?\nAnswer: Peggy has 5 apples, and Walter has 2 more apples "
    "than Peggy. So, Walter has 5+2=7 apples.\n\n"
)

ATTENTION = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
}
SLIDING = {"sliding_window": SLIDING_WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
ARCHITECTURES = {
    "llama": ("llama", ATTENTION),
    "qwen": ("qwen3", ATTENTION),
    "gemma": ("gemma3_text", ATTENTION | SLIDING | {"query_pre_attn_scalar": 8}),
    "gemma2": ("gemma2", ATTENTION | SLIDING | {"query_pre_attn_scalar": 8, "attn_logit_softcapping": 2.0}),
    "gemma4": (
        "gemma4_text",
        ATTENTION
        | SLIDING
        | {"global_head_dim": 16, "vocab_size_per_layer_input": 400, "hidden_size_per_layer_input": 8},
    ),
    "mistral": ("mistral", ATTENTION | {"sliding_window": SLIDING_WINDOW}),
    "gpt2": ("gpt2", {"n_embd": 32, "n_layer": 2, "n_head": 4}),
    "lfm2": ("lfm2", ATTENTION | {"layer_types": ["conv", "full_attention"]}),
    "mamba": ("mamba", {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4}),
}
IMAGE_TEXT = {
    "mistral3": ({"model_type": "mistral"}, {"num_hidden_layers": 1, "num_attention_heads": 2}),
    "qwen3_vl": (
        {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}},
        {"depth": 1, "num_heads": 2, "out_hidden_size": 32, "deepstack_visual_indexes": [0]},
    ),
}


def tiny_tokenizer():
    """Byte-level BPE. Both it and its chat template add BOS."""
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<s>", "</s>", "<|user|>", "<|assistant|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator([CORPUS], trainer)
    bpe.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe, bos_token="<s>", eos_token="</s>", chat_template=CHAT_TEMPLATE
    )


def save_tiny_model(folder, architecture="llama", window=4096, **settings) -> Path:
    """Write a model that is the same on every call. `settings` go to its config."""
    tokenizer = tiny_tokenizer()
    model_type, sizes = ARCHITECTURES[architecture]
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        max_position_embeddings=window,
        bos_token_id=0,
        eos_token_id=1,
        pad_token_id=1,
        # At the usual 0.02 every score is near uniform, and a wrong mask would go unseen.
        initializer_range=0.3,
        **(sizes | settings),
    )
    return _save(folder, transformers.AutoModelForCausalLM, config, tokenizer)


def save_tiny_image_text_model(folder, architecture) -> Path:
    """Write a model that transformers maps only to its image-text class."""
    tokenizer = tiny_tokenizer()
    text, vision = IMAGE_TEXT[architecture]
    ids = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    config = transformers.AutoConfig.for_model(
        architecture,
        text_config=ATTENTION | ids | {"initializer_range": 0.3} | text,
        vision_config={"hidden_size": 16, "intermediate_size": 16} | vision,
    )
    return _save(folder, transformers.AutoModelForImageTextToText, config, tokenizer)


def _save(folder, auto_class, config, tokenizer) -> Path:
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = auto_class.from_config(config)
    hook = transformers.logging.set_tqdm_hook(lambda bar, args, kw: bar(*args, **kw | {"disable": True}))
    model.save_pretrained(folder)
    transformers.logging.set_tqdm_hook(hook)
    tokenizer.save_pretrained(folder)
    return Path(folder)
