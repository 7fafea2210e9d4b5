"""Lets a fine-tuned transformer label text for the LSTM to learn from.

The teacher learns, and labels, the kind of text that has fewer rows, since that is where it knows
more than the labels can teach. Its files stay in the run folder, so a resumed run repeats nothing.
"""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from scipy.special import softmax

from moodwatch.training.corpus import Corpus, Floats, scarce_kind
from moodwatch.training.datasets import text_key
from moodwatch.training.environment import run_program
from moodwatch.training.vocabulary import Vocabulary

_PROGRAM = Path(__file__).with_name("teacher_program.py")
_MAX_TEACHER_ROWS = 100_000
# Reviews labelled as posts teach complaints about products, which the public sets of tweets lack.
_OTHER_KIND_ROWS = 12_000
_OTHER_KIND_CHARACTERS = range(30, 160)
# A lone word is a poor text, but its label is all that training will ever see of most rare words.
_WORD_WEIGHT = 0.3


@dataclass
class Teacher:
    encoder: str
    folder: Path
    # An interpreter that has `transformers`. Without one, the user's shared environment is used.
    python: Path | None = None

    def distil(
        self, corpus: Corpus, more_texts: list[str], vocabulary: Vocabulary, share: float
    ) -> tuple[Corpus, Vocabulary]:
        """Blend the teacher into the corpus, add the rows that it labelled, and tell each word's vector."""
        random, kind = np.random.default_rng(0), scarce_kind(corpus.kinds)
        taught = np.sort(random.permutation(np.flatnonzero(corpus.kinds == kind))[:_MAX_TEACHER_ROWS])
        taught_texts = [text_key(corpus.texts[row]) for row in taught]
        self._fit(taught_texts, corpus.class_targets[taught], corpus.class_offsets[taught])

        others = [corpus.texts[row] for row in random.permutation(np.flatnonzero(corpus.kinds != kind))]
        others = [text for text in others if len(text) in _OTHER_KIND_CHARACTERS][:_OTHER_KIND_ROWS]
        word_ids = [index for index, token in enumerate(vocabulary.tokens) if not token.startswith("##")]
        words = [vocabulary.tokens[index] for index in word_ids]
        added = Corpus.unlabelled([*more_texts, *others, *words], [kind] * len(more_texts + others + words))
        logits = self._label(taught_texts + [text_key(text) for text in added.texts])

        weights = corpus.class_targets[taught].sum(axis=1, keepdims=True)
        opinions = softmax(logits[: len(taught)] + corpus.class_offsets[taught], axis=1)
        corpus.class_targets[taught] = (1 - share) * corpus.class_targets[taught] + share * weights * opinions
        added.class_targets[:] = softmax(logits[len(taught) :], axis=1)
        added.class_targets[-len(words) :] *= _WORD_WEIGHT

        word_opinions = np.zeros((len(vocabulary.tokens), logits.shape[1]), np.float32)
        word_opinions[word_ids] = softmax(logits[-len(words) :], axis=1)
        word_opinions[word_ids] -= word_opinions[word_ids].mean(axis=0)
        vectors = np.concatenate([vocabulary.vectors, word_opinions], axis=1)
        return Corpus.joined([corpus, added]), Vocabulary(vocabulary.tokens, vectors)

    def _fit(self, texts: list[str], targets: Floats, offsets: Floats) -> None:
        if not (self.folder / "teacher").exists():
            self.folder.mkdir(exist_ok=True)
            examples = zip(texts, targets.argmax(axis=1).tolist(), offsets.tolist(), strict=True)
            (self.folder / "examples.json").write_bytes(msgspec.json.encode(list(examples)))
            self._run_program("fit", str(self.folder), self.encoder)

    def _label(self, texts: list[str]) -> Floats:
        request, answer = self.folder / "texts.json", self.folder / "logits.npy"
        content = msgspec.json.encode(texts)
        if not answer.exists() or request.read_bytes() != content:
            answer.unlink(missing_ok=True)
            request.write_bytes(content)
            self._run_program("label", str(self.folder))
        logits: Floats = np.load(answer)
        return logits

    def _run_program(self, *arguments: str) -> None:
        run_program(f"the teacher, {self.encoder},", _PROGRAM, *arguments, python=self.python)
