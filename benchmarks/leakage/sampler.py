"""Samples replies of many apps at once from a Llama-style model, in bfloat16 on one core.

Each app is one row of keys and values: its system prompt, then the tokens of all its questions and replies,
which a mask keeps apart. Sampling is over the whole vocabulary, with no top-k or top-p, unless an app
has "ollama" for its temperature.
"""

from functools import lru_cache

import torch
from torch.nn.functional import pad, rms_norm, silu
from transformers import AutoModelForCausalLM, AutoTokenizer

from tellsign.local.tokens import common_length

_SHARED, _EMPTY = -1, -2  # Whose a place in a row is, where it is not one conversation's.
_GROWTH = 64  # Products over whole tensors are three times as fast as over slices, so rows grow in steps.


def _linear(*modules):
    weight = torch.ops.mkldnn._reorder_linear_weight(torch.cat([module.weight for module in modules]), 128)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")


class _Rows:
    def __init__(self, config, apps, places):
        shape = (config.num_hidden_layers, 2, apps, config.num_key_value_heads, places, config.head_dim)
        self.memory = torch.zeros(shape, dtype=torch.bfloat16)
        self.owners = torch.full((apps, places), _EMPTY)
        self.used = torch.zeros(apps, dtype=torch.long)

    def place(self, app, owner):
        """Gives new tokens, sorted by app, their places. Returns their ranks within the app too."""
        counts = torch.bincount(app, minlength=len(self.used))
        rank = torch.arange(len(app)) - (counts.cumsum(0) - counts)[app]
        places = self.used[app] + rank
        self.used += counts
        if (lacking := int(self.used.max()) - self.owners.shape[1]) > 0:
            more = lacking + -int(self.used.max()) % _GROWTH
            self.memory = pad(self.memory, (0, 0, 0, more))
            self.owners = pad(self.owners, (0, more), value=_EMPTY)
        self.owners[app, places] = owner
        owners = self.owners[app]
        visible = ((owners == _SHARED) | (owners == owner[:, None])) & (
            torch.arange(owners.shape[1]) <= places[:, None]
        )
        mask = torch.zeros(len(counts), counts.max(), owners.shape[1], dtype=torch.bfloat16)
        mask[app, rank] = torch.where(visible, 0.0, -torch.inf).bfloat16()
        return rank, places, mask


class Sampler:
    @torch.inference_mode()
    def __init__(self, name, seed=0):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
        self.config, body = model.config, model.model
        self.embeddings, self.norm, self.head = body.embed_tokens, body.norm.weight, _linear(model.lm_head)
        self.turns = [part[0] for part in body.rotary_emb(self.norm, torch.arange(8192)[None])]
        self.layers = [
            (
                layer.input_layernorm.weight,
                _linear(layer.self_attn.q_proj, layer.self_attn.k_proj, layer.self_attn.v_proj),
                _linear(layer.self_attn.o_proj),
                layer.post_attention_layernorm.weight,
                _linear(layer.mlp.gate_proj, layer.mlp.up_proj),
                _linear(layer.mlp.down_proj),
            )
            for layer in body.layers
        ]
        self.generator = torch.Generator().manual_seed(seed)
        self._prefix = lru_cache(32)(self._read_prefix)

    @torch.inference_mode()
    def sample(self, apps, max_tokens):
        """`apps` are (system prompt, temperature, questions); returns each app's list of replies.

        About 150 questions a call, of apps whose prompts are of like length, are the fastest.
        """
        prefixes, tails = zip(*(self._split(system, questions) for system, _, questions in apps), strict=True)
        rows = _Rows(self.config, len(apps), max(map(len, prefixes)))
        tokens = []
        for app, (prefix, own) in enumerate(zip(prefixes, tails, strict=True)):
            rows.memory[:, :, app, :, : len(prefix)] = self._prefix(prefix)
            rows.owners[app, : len(prefix)], rows.used[app] = _SHARED, len(prefix)
            lead = common_length(*(tail[:-1] for tail in own))
            tokens += [(t, app, _SHARED, len(prefix) + i, False) for i, t in enumerate(own[0][:lead])]
            for owner, tail in enumerate(own):
                places = range(lead, len(tail))
                tokens += [(tail[i], app, owner, len(prefix) + i, i == len(tail) - 1) for i in places]
        token, app, owner, position, last = torch.tensor(tokens).T
        cutting = torch.tensor([temperature == "ollama" for _, temperature, _ in apps])
        heat = torch.tensor([0.8 if heat == "ollama" else float(heat) for _, heat, _ in apps])
        replies, going = [[[] for _ in own] for own in tails], last.bool()
        hidden = self._forward(rows, token, app, owner, position)[going]
        for left in reversed(range(max_tokens)):
            app, owner, position = app[going], owner[going], position[going] + 1
            recent = {
                row: [*prefixes[a][-64:], *tails[a][o], *replies[a][o]][-64:]
                for row, (a, o) in enumerate(zip(app.tolist(), owner.tolist(), strict=True))
                if cutting[a]
            }
            token = self._draw(hidden, heat[app], recent)
            going = token != self.tokenizer.eos_token_id
            for a, o, t in torch.stack([app, owner, token], 1).tolist():
                replies[a][o].append(t)
            if not left or not going.any():
                break
            hidden = self._forward(rows, token[going], app[going], owner[going], position[going])
        return [self.tokenizer.batch_decode(own, skip_special_tokens=True) for own in replies]

    def _split(self, system, questions):
        """The tokens that all of an app's conversations start with, and the rest of each."""
        start = [{"role": "system", "content": system}] if system else []
        chats = [[*start, {"role": "user", "content": text}] for text in ("a", "b", *questions)]
        a, b, *whole = self.tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
        shared = next(i for i, (x, y) in enumerate(zip(a, b, strict=True)) if x != y) - 1
        return tuple(a[:shared]), [ids[shared:] for ids in whole]

    def _read_prefix(self, prefix):
        rows, zeros = _Rows(self.config, 1, len(prefix)), torch.zeros(len(prefix), dtype=torch.long)
        self._forward(rows, torch.tensor(prefix), zeros, zeros + _SHARED, torch.arange(len(prefix)))
        return rows.memory[:, :, 0]

    def _forward(self, rows, token, app, owner, position):
        heads, kept, size = (
            self.config.num_attention_heads,
            self.config.num_key_value_heads,
            self.config.head_dim,
        )
        rank, places, mask = rows.place(app, owner)
        apps, width, _ = mask.shape
        # The heads that share keys are laid side by side as further queries, so that no key is copied.
        mask = mask.repeat_interleave(heads // kept, 1)[:, None]
        queries = torch.zeros(apps, kept, width, heads // kept, size, dtype=torch.bfloat16)
        cos, sin = (part[position, None] for part in self.turns)
        sin = torch.cat([-sin[..., : size // 2], sin[..., size // 2 :]], -1)
        x = self.embeddings(token)
        for (norm, project, out, second_norm, up, down), memory in zip(self.layers, rows.memory, strict=True):
            turned, values = (
                project(self._norm(x, norm)).view(len(x), -1, size).split([heads + kept, kept], 1)
            )
            turned = torch.addcmul(turned * cos, turned.roll(size // 2, -1), sin)
            queries[app, :, rank] = turned[:, :heads].view(len(x), kept, -1, size) * size**-0.5
            memory[0][app, :, places], memory[1][app, :, places] = turned[:, heads:], values
            mixed = (queries.flatten(2, 3) @ memory[0].mT).add_(mask).softmax(-1) @ memory[1]
            x = x + out(mixed.unflatten(2, (width, -1))[app, :, rank].flatten(1))
            gate, plain = up(self._norm(x, second_norm)).chunk(2, -1)
            x = x + down(silu(gate) * plain)
        return x

    def _norm(self, x, weight):
        return rms_norm(x, weight.shape, weight, self.config.rms_norm_eps)

    def _draw(self, hidden, heat, recent):
        """`recent` holds the last tokens of the rows that sample as Ollama does."""
        tokens, logits = [], self.head(self._norm(hidden, self.norm))
        for row, seen in recent.items():
            _cut_like_ollama(logits[row], seen)
        for part, own in zip(logits.split(8), heat.split(8), strict=True):
            chances = part.float().div_(own.clamp(min=1e-4)[:, None]).softmax(-1).unflatten(1, (-1, 256))
            # A greedy app takes the first of tied tokens every time.
            luck = torch.where(own > 0, 1 - torch.rand(2, len(own), generator=self.generator), 1e-3)
            block = _pick(chances.sum(-1), luck[0])  # Two short running sums cost less than one long one.
            tokens.append(256 * block + _pick(chances[torch.arange(len(own)), block], luck[1]))
        return torch.cat(tokens)


def _pick(weights, luck):
    sums = weights.cumsum(-1)
    return torch.searchsorted(sums, luck[:, None] * sums[:, -1:])[:, 0]


def _cut_like_ollama(logits, recent):
    """Its defaults: a repeat penalty of 1.1 over 64 tokens, top-k 40 and top-p 0.9, then temperature 0.8."""
    recent = torch.tensor(recent)
    logits[recent] = torch.where(logits[recent] > 0, logits[recent] / 1.1, logits[recent] * 1.1)
    values, tokens = logits.topk(40)
    shares = values.float().softmax(-1)
    kept = shares.cumsum(-1) - shares < 0.9
    logits.fill_(-torch.inf)[tokens[kept]] = values[kept]
