"""The tokens at which a server stops because of their names, whatever the model's files say.

Source: `special_eog_ids` in src/llama-vocab.cpp of github.com/ggml-org/llama.cpp. The name </s> is left out: it is also
HTML, and where it is a special token, it is a stop token already.
"""

# Tokens that end a turn or a text in some model.
ENDS = frozenset(
    {
        "<|eot_id|>",
        "<|eom_id|>",
        "<|im_end|>",
        "<|end|>",
        "<|return|>",
        "<|call|>",
        "<|calls|>",
        "<|flush|>",
        "<|endoftext|>",
        "<|end_of_text|>",
        "<|tool_response>",
        "<end_of_turn>",
        "<end_of_utterance>",
        "<eos>",
        "<turn|>",
        "<EOT>",
        "_<EOT>",
        "[EOT]",
        "[EOS]",
        "[e~[",
        "<｜end▁of▁sentence｜>",
    }
)
# In a fill-in-the-middle prompt these pad, name a repository or separate files, so a completion is over at them.
_PADS = {"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"}
_REPOSITORIES = {"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"}
_FILE_SEPARATORS = {"<|file_sep|>"}

ALL = ENDS | _PADS | _REPOSITORIES | _FILE_SEPARATORS
