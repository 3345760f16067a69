"""Tiny random models of transformers with `attn_implementation="ckc"`, against its eager one."""

import copy

import ckc.torch
import ckc.transformers
import pytest
import torch
import transformers
from attention_reference import assert_agree

SIZES = {"vocab_size": 50, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
SIZES |= {"initializer_range": 0.3, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
OPTIONS = {
    "llama": {},
    "gemma2": {"sliding_window": 3, "attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 4},
    "gpt_oss": {"sliding_window": 3, "num_local_experts": 2, "num_experts_per_tok": 1},
    "bert": {"is_decoder": False, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0},
}
TOKENS = torch.randint(2, 50, (3, 7), generator=torch.Generator().manual_seed(0))
#: No padding, left padding and right padding.
PADDING = torch.tensor([[1] * 7, [0] * 2 + [1] * 5, [1] * 4 + [0] * 3])


def models(name, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **SIZES | OPTIONS[name] | options)
    kind = (
        transformers.AutoModelForMaskedLM if name == "bert" else transformers.AutoModelForCausalLM
    )
    ours = kind.from_config(config, attn_implementation="ckc")
    theirs = copy.deepcopy(ours)
    theirs.set_attn_implementation("eager")
    return ours, theirs


def step(model, **inputs):
    """The logits of the real tokens, and the gradients of a random weighting of them."""
    logits = model(TOKENS, use_cache=False, **inputs).logits
    logits = logits[inputs.get("attention_mask", TOKENS) > 0]
    weights = torch.randn(logits.shape, generator=torch.Generator().manual_seed(1))
    return [logits, *torch.autograd.grad(logits, [*model.parameters()], weights)]


@pytest.mark.parametrize("name", OPTIONS)
def test_a_padded_batch(name):
    assert_agree(*(step(model, attention_mask=PADDING) for model in models(name)), 1e-4)


def base_models(name, **options):
    torch.manual_seed(0)
    configs = [transformers.AutoConfig.for_model(name, **options) for _ in "ab"]
    ours, theirs = (
        transformers.AutoModel.from_config(config, attn_implementation=each).eval()
        for config, each in zip(configs, ("ckc", "eager"), strict=True)
    )
    theirs.load_state_dict(ours.state_dict())
    return ours, theirs


TWO_STACKS = {"vocab_size": 50, "d_model": 16, "init_std": 0.3}
for stack in "encoder", "decoder":
    TWO_STACKS |= {f"{stack}_layers": 1, f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": 16}


@pytest.mark.parametrize("mask", [None, PADDING], ids=["unpadded", "padded"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        # Its layers do not say whether they are causal.
        ("splinter", SIZES | {"question_token_id": 3}),
        # Its decoder's layers say that they are not.
        ("nllb-moe", TWO_STACKS | {"num_experts": 2}),
        # A bias by position.
        ("t5", {"vocab_size": 50, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1}),
        # A window to both sides.
        ("modernbert", SIZES | {"num_attention_heads": 2, "local_attention": 4}),
    ],
)
def test_encoders_and_cross_attention(name, options, mask):
    def run(model):
        inputs = {"decoder_input_ids": TOKENS[:, 2:]} if model.config.is_encoder_decoder else {}
        with torch.no_grad():
            states = model(TOKENS, attention_mask=mask, **inputs).last_hidden_state
        return [states if inputs or mask is None else states[mask > 0]]

    assert_agree(*map(run, base_models(name, **options)), 1e-4)


def test_no_padding_and_packed_sequences():
    pair = models("llama")
    for inputs in {}, {"position_ids": torch.tensor([[0, 1, 2, 0, 1, 2, 3]])}:
        assert_agree(*(step(model, **inputs) for model in pair), 1e-4)


def test_dropout_applies_only_in_training():
    ours, theirs = models("llama", attention_dropout=0.5)
    found = [step(ours)[0] for _ in range(2)]
    assert not found[0].equal(found[1])
    assert_agree(step(ours.eval()), step(theirs.eval()), 1e-4)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generation(cache):
    options = {"max_new_tokens": 3, "output_logits": True, "return_dict_in_generate": True}
    options |= {"attention_mask": PADDING[:2], "cache_implementation": cache}
    found = (model.eval().generate(TOKENS[:2], **options).logits for model in models("gemma2"))
    assert_agree(*found, 1e-4)


def test_a_model_compiles_whole():
    ours, theirs = models("gemma2", num_hidden_layers=1)
    backend = ckc.torch.Backend(inductor=False)
    ours = torch.compile(ours, backend=backend, fullgraph=True)
    assert_agree(*(step(model, attention_mask=PADDING) for model in (ours, theirs)), 1e-4)
    assert backend.on_ckc["attention"] == backend.on_ckc["attention_backward"] == 1


def test_attention_weights_are_refused():
    with pytest.raises(ckc.InputError, match="no attention weights"):
        models("llama")[0](TOKENS, output_attentions=True)


def test_a_model_with_attention_code_of_its_own_is_refused():
    ours, _ = base_models("longformer", **SIZES, attention_window=4)
    with pytest.raises(ckc.InputError, match="'longformer' has attention code of its own"):
        ours(TOKENS)


@pytest.mark.parametrize("name", ["sinks", "indices", "block_indices"])
def test_a_keyword_that_would_change_the_result_is_refused(name):
    with pytest.raises(ckc.InputError, match=f"takes '{name}'"):
        models("llama")[0](TOKENS, **{name: TOKENS})
