"""A sentence embedding model in ONNX form, from the Hugging Face hub or a folder."""

import hashlib
from pathlib import Path

import numpy as np

from trodden.storage.engines import SetupError
from trodden_learners.core.run import Floats
from trodden_learners.features.words import both_ends

# Time grows faster than the tokens do, and most such models were trained on no more.
MAX_TOKENS = 256
# About as many characters as that, half from each end of the text.
EACH_END = 500
TOKENIZER, WEIGHTS = "tokenizer.json", "onnx/model.onnx"


class Embedder:
    def __init__(self, source: str) -> None:
        try:
            import onnxruntime
            from tokenizers import Tokenizer, Truncation

            tokenizer, weights = _files(source)
            self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
            self._truncation = Truncation(MAX_TOKENS)
            options = onnxruntime.SessionOptions()
            # Requests come side by side, and one of them must not take every core.
            options.intra_op_num_threads = 1
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self.embed("A model that cannot read this is refused now, and not at the first request.")
        except ImportError:
            raise SetupError("TRODDEN_EMBEDDER needs an extra: pip install 'trodden[embedder]'") from None
        except Exception as error:
            cause = str(error).strip().partition("\n")[0][:300]
            raise SetupError(
                f"TRODDEN_EMBEDDER: cannot load {source!r} ({cause}). "
                f"Name a model on the Hugging Face hub, or a folder, that has {TOKENIZER} and {WEIGHTS}."
            ) from None
        # By its weights, so that a model is one encoder wherever it was found, and a new version is another.
        with weights.open("rb") as file:
            self.name = "model-" + hashlib.file_digest(file, "sha256").hexdigest()[:10]

    def embed(self, text: str) -> Floats:
        """The model's own vector for the sentence, or else the mean of its tokens'."""
        tokens = self._tokenizer.encode(both_ends(text, EACH_END), padding=None, truncation=self._truncation)
        ids = np.array([tokens.ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        outputs = self._session.run(None, {name: given[name] for name in self._inputs})
        named = dict(zip((each.name for each in self._session.get_outputs()), outputs, strict=True))
        vector = named["sentence_embedding"][0] if "sentence_embedding" in named else outputs[0][0].mean(0)
        return np.nan_to_num(np.asarray(vector, np.float64).reshape(len(vector)))


def _files(source: str) -> tuple[Path, Path]:
    if (folder := Path(source).expanduser()).is_dir():
        nested = folder / WEIGHTS
        return folder / TOKENIZER, nested if nested.exists() else folder / nested.name
    if folder.is_absolute() or source.startswith("."):
        raise FileNotFoundError("there is no such folder")
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(source, TOKENIZER)), Path(hf_hub_download(source, WEIGHTS))
