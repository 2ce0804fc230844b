"""A GGUF with any keys of a tokenizer in its header."""

import gguf

from vocabaudit import load_profile


def gguf_profile(folder, template=None, **keys):
    """Each key is named without its `tokenizer.ggml.`. One whose value is None is left out."""
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    for key, value in keys.items():
        if value is not None:
            writer.add_key_value(f"tokenizer.ggml.{key}", value, gguf.GGUFValueType.get_type(value))
    if template:
        writer.add_chat_template(template)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return load_profile(folder / "model.gguf")
