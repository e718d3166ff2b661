"""Samples many conversations from a Llama-style chat model, on a GPU if there is one.

    python -m benchmarks.sampling MODEL IN.jsonl OUT.jsonl

A line of IN has `id`, `system`, `turns` (the user's messages), `temperature` and `max_tokens`. A line of OUT
has `id` and `replies`. A second run goes on where the first was stopped. Sampling is over the whole
vocabulary. Conversations with one system prompt share a row of keys and values, and a mask keeps them apart.
"""

import json
import sys
from itertools import groupby
from pathlib import Path

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer

from tellsign.local.kernels import cpu_has
from tellsign.local.tokens import common_length

_A_ROW = 32
_SHARED, _PADDING = -1, -2


def _attend(module, query, key, value, attention_mask, *, memory, mask, scaling, **_):
    keys, values = memory[module.layer_idx, :, :, :, : mask.shape[-1]]
    keys[:, :, -key.shape[2] :], values[:, :, -key.shape[2] :] = key, value
    grouped = query.reshape(*key.shape[:2], -1, key.shape[3])
    found = scaled_dot_product_attention(grouped, keys, values, mask, scale=scaling)
    return found.reshape(query.shape).transpose(1, 2), None


def _draw(chances):
    """By the inverse of the distribution function. `multinomial` draws a number for every token."""
    sums = chances.cumsum(-1)
    return torch.searchsorted(sums, torch.rand_like(sums[..., :1]) * sums[..., -1:])[..., 0]


class Sampler:
    def __init__(self, name):
        AttentionInterface.register("rows", _attend)
        torch.set_flush_denormal(True)
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        dtype = torch.bfloat16 if self.device == "cuda" or cpu_has("bf16") else torch.float32
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(self.device)
        self.model.config._attn_implementation = "rows"
        self.places = 500_000 if self.device == "cuda" else 20_000

    def batches(self, conversations):
        """Lists of rows, each of conversations with one system prompt."""

        def kind(each):
            return len(each["turns"]), each["max_tokens"], len(each["system"]), each["system"]

        for (turns, tokens), alike in groupby(sorted(conversations, key=kind), lambda each: kind(each)[:2]):
            batch = []
            for (*_, length, _), same in groupby(alike, kind):
                same = list(same)
                for first in range(0, len(same), _A_ROW):
                    batch.append(same[first : first + _A_ROW])
                    if (
                        len(batch) * (length // 3 + max(map(len, batch)) * turns * (tokens + 40))
                        > self.places
                    ):
                        yield batch
                        batch = []
            if batch:
                yield batch

    @torch.inference_mode()
    def reply(self, rows):
        """Adds one more reply to each conversation."""
        width, steps = max(map(len, rows)), rows[0][0]["max_tokens"]
        full = [row + row[:1] * (width - len(row)) for row in rows]
        prompts = [self._encode(row) for row in full]
        shared = [common_length(*(each[:-1] for each in row)) for row in prompts]
        # For each token: its id, its position, and the conversation that it belongs to.
        packed = [
            [(token, at, _SHARED) for at, token in enumerate(row[0][:count])]
            + [(ids[at], at, owner) for owner, ids in enumerate(row) for at in range(count, len(ids) - 1)]
            for row, count in zip(prompts, shared, strict=True)
        ]
        length, config = max(map(len, packed)), self.model.config
        padded = self._tensor([row + [(0, 0, _PADDING)] * (length - len(row)) for row in packed])
        shape = (len(rows), config.num_key_value_heads, length + steps * width, config.head_dim)
        self._memory = self.model.lm_head.weight.new_zeros(config.num_hidden_layers, 2, *shape)
        self._owners = padded[:, :0, 2]
        for piece in padded.split(256, dim=1):
            self._read(*piece.unbind(-1))
        ids, positions = self._tensor([[(e[-1], len(e) - 1) for e in row] for row in prompts]).unbind(-1)
        heat = self._tensor([[[max(each["temperature"], 1e-4)] for each in row] for row in full])
        owners, written = torch.arange(width, device=self.device).expand_as(ids), []
        for step in range(steps):
            logits = self.model.lm_head(self._read(ids, positions + step, owners)).float()
            written.append(ids := _draw((logits / heat).softmax(-1)))
        self._memory, end = None, self.tokenizer.eos_token_id
        for row, replies in zip(rows, torch.stack(written, -1).tolist(), strict=True):
            for each, reply in zip(row, replies, strict=False):
                text = self.tokenizer.decode(reply[: [*reply, end].index(end)], skip_special_tokens=True)
                each["replies"].append(text)

    def _encode(self, row):
        chats = []
        for each in row:
            said = [
                text for pair in zip(each["turns"], [*each["replies"], None], strict=False) for text in pair
            ]
            turns = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(said[:-1])]
            chats.append([{"role": "system", "content": each["system"]}, *turns])
        texts = self.tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
        return self.tokenizer(texts, add_special_tokens=False)["input_ids"]

    def _read(self, ids, positions, owners):
        self._owners = torch.cat([self._owners, owners], 1)
        places, known = torch.arange(self._owners.shape[1], device=self.device), self._owners[:, None]
        seen = ((known == _SHARED) | (known == owners[..., None])) & (places <= places[-ids.shape[1] :, None])
        config = self.model.config
        mask = self._memory.new_zeros(seen.shape).masked_fill_(~seen, -torch.inf)
        mask = mask.repeat(1, config.num_attention_heads // config.num_key_value_heads, 1)[:, None]
        output = self.model.model(
            ids, position_ids=positions, use_cache=False, memory=self._memory, mask=mask
        )
        return output.last_hidden_state

    def _tensor(self, values):
        return torch.tensor(values, device=self.device)


def main(name, source, output):
    done = Path(output).read_text("utf-8").split("\n")[:-1] if Path(output).exists() else []
    known = {json.loads(line)["id"] for line in done}
    conversations = [json.loads(line) | {"replies": []} for line in Path(source).read_bytes().splitlines()]
    sampler = Sampler(name)
    with Path(output).open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in done)
        for rows in sampler.batches([each for each in conversations if each["id"] not in known]):
            for _ in rows[0][0]["turns"]:
                sampler.reply(rows)
            lines = ({"id": each["id"], "replies": each["replies"]} for row in rows for each in row)
            file.writelines(json.dumps(line) + "\n" for line in lines)
            file.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
