"""vLLM, llama-server and Ollama on loopback, each serving one toy model with a toy tokenizer."""

import re

from loopback import openai_error, openai_reply

NO_TEMPLATE = (
    "default chat template is no longer allowed, so you must provide a chat template if the tokenizer"
)


class Templated:
    """Its template trims each turn. A token's log-probability is minus its length.

    `opening` ends the generation prompt, `switched_off` replaces it when thinking is off, and `finished`
    stands before an earlier reply. `prompts` holds all that the model was given.
    """

    def __init__(self):
        self.pieces, self.prompts = [], []
        self.opening, self.switched_off, self.finished = "", None, ""
        self.takes_effort, self.window = False, 100
        self.chat, self.continuation = openai_reply("Judy"), " Judy"

    def encode(self, text, special=True):
        pieces = re.findall(r"<[^>]*>|" * special + r" ?\w+|.", text, re.DOTALL)
        self.pieces += [each for each in dict.fromkeys(pieces) if each not in self.pieces]
        return [self.pieces.index(each) for each in pieces]

    def decode(self, ids):
        return "".join(self.pieces[each] for each in ids)

    def effort(self, body):
        return body["chat_template_kwargs"].get("reasoning_effort", "") if self.takes_effort else ""

    def render(self, body):
        assert body["messages"][-1]["role"] == "user" or body["messages"][0]["content"] == "Hello"
        off = body.get("chat_template_kwargs", {}).get("enable_thinking") is False
        turns = "".join(
            f"<{turn['role']}>{self.finished * (turn['role'] == 'assistant')}{turn['content'].strip()}"
            for turn in body["messages"]
        )
        opening = self.switched_off if off and self.switched_off is not None else self.opening
        return f"<s>{self.effort(body)}{turns}<assistant>{opening}"

    def answer(self, body):
        self.prompts.append(self.render(body))
        if isinstance(self.chat, dict) and "usage" in self.chat:
            usage = {"prompt_tokens": len(self.encode(self.prompts[-1])), "completion_tokens": 5}
            return self.chat | {"usage": usage}
        return self.chat


class Vllm(Templated):
    """`renderer` is `template`, or `harmony` or `mistral`, which read no template variables."""

    def __init__(self):
        super().__init__()
        self.template, self.renderer, self.refuses_variables = True, "template", ()
        self.models = [{"id": "m", "root": "org/weights", "parent": None, "created": 1}]
        self.spoil = lambda choices: None

    def __call__(self, request):
        body = request.body
        if request.path in self.refuses_variables and "chat_template_kwargs" in body:
            return openai_error(400, "chat_template is not supported for Mistral tokenizers.")
        if self.renderer == "mistral" and (body or {}).get("reasoning_effort") not in (None, "none", "high"):
            return openai_error(400, "This reasoning_effort is not supported by Mistral models.")
        match request.path:
            case "/v1/models":
                return {"object": "list", "data": self.models}
            case "/tokenize" if "messages" in body and not self.template:
                return openai_error(400, NO_TEMPLATE)
            case "/tokenize":
                # Its request has no field for the effort.
                text = self.render(body | {"reasoning_effort": ""}) if "messages" in body else body["prompt"]
                special = "messages" in body or self.renderer != "mistral"
                ids = self.encode("<s>" * body["add_special_tokens"]) + self.encode(text, special)
                return {"count": len(ids), "max_model_len": self.window, "tokens": ids}
            case "/detokenize":
                return {"prompt": self.decode(body["tokens"])}
            case "/v1/chat/completions" if body.get("return_token_ids"):
                return openai_reply("Judy") | {"prompt_token_ids": self.encode(self.render(body))}
            case "/v1/chat/completions":
                return self.answer(body)
            case "/v1/completions":
                return self.complete(body)

    def effort(self, body):
        return super().effort(body) if self.renderer == "template" else body.get("reasoning_effort", "")

    def complete(self, body):
        batch = body["prompt"] if body.get("echo") else [body["prompt"]]
        self.prompts += map(self.decode, batch)
        choices = [
            {"index": i, "text": self.continuation, "finish_reason": "length"} for i in range(len(batch))
        ]
        for choice, ids in zip(choices, batch, strict=True):
            if body.get("echo"):
                assert body["return_tokens_as_token_ids"]
                choice["logprobs"] = {
                    "tokens": [f"token_id:{each}" for each in ids],
                    "token_logprobs": [None, *(-len(self.pieces[each]) for each in ids[1:])],
                }
        self.spoil(choices)
        return {"choices": choices, "usage": {"prompt_tokens": sum(map(len, batch)), "completion_tokens": 1}}


class LlamaServer(Templated):
    def __call__(self, request):
        body = request.body
        match request.path.partition("?")[0]:
            case "/props":
                slot = {"n_ctx": self.window}
                return {
                    "default_generation_settings": slot,
                    "total_slots": 1,
                    "model_path": "m.gguf",
                    "chat_template": "toy",
                }
            case "/v1/models":
                return {"data": [{"id": "m"}]}
            case "/lora-adapters":
                return []
            case "/apply-template":
                return {"prompt": self.render(body)}
            case "/tokenize":
                parts = [body["content"]] if isinstance(body["content"], str) else body["content"]
                ids = [
                    one for part in parts for one in (self.encode(part) if isinstance(part, str) else [part])
                ]
                return {"tokens": self.encode("<s>" * body.get("add_special", False)) + ids}
            case "/v1/chat/completions":
                return self.answer(body)
            case "/completion":
                self.prompts.append(self.decode(body["prompt"]))
                counts = {"tokens_evaluated": len(body["prompt"]), "tokens_predicted": 1}
                return {"content": self.continuation, "stop_type": "eos", "truncated": False, **counts}


class Ollama:
    """A model that thinks by default, unless its reply is begun. `obeys` is whether `think: false` stops that."""

    def __init__(self, obeys=True):
        self.obeys = obeys

    def __call__(self, request):
        if request.path != "/api/chat":
            return {"version": "0.33.0", "models": [{"name": "m:latest", "digest": "aa"}]}
        user, *begun = (turn["content"] for turn in request.body["messages"])
        thinks = not begun and not (self.obeys and request.body.get("think") is False)
        return {
            "message": {"role": "assistant", "content": " four, five", "thinking": "Let me see." * thinks},
            "done": True,
            "done_reason": "stop",
            "prompt_eval_count": len(user) // 4 + len(begun),
            "eval_count": 3,
        }
