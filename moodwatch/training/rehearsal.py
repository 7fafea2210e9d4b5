"""Keeps a fine-tuned model from forgetting, without the text that it first learned from.

That text cannot be shipped, so the model rehearses on made-up strings of its own tokens, each with the
answer that it gave before fine-tuning, and ends part of the way back towards its old weights.
"""

import numpy as np
import torch

from moodwatch.mention import KINDS
from moodwatch.training.corpus import Corpus
from moodwatch.training.default_task import predict
from moodwatch.training.trained import Trained

_MIN_ROWS = 4_000
_TOKENS_PER_TEXT = (2, 30)
# Flattens Zipf's law for the commonest tokens, as natural text does.
_ZIPF_SHIFT = 8


def with_rehearsal(corpus: Corpus, start: Trained, ratio: float, random: np.random.Generator) -> Corpus:
    encoder = start.encoder()
    # Ids rise with rarity, so an id's frequency follows from Zipf's law.
    frequencies = 1 / (np.arange(len(start.language_weights)) + _ZIPF_SHIFT)
    lengths = random.integers(*_TOKENS_PER_TEXT, max(round(ratio * len(corpus)), _MIN_ROWS))
    ids = random.choice(len(frequencies), lengths.sum(), p=frequencies / frequencies.sum())
    texts = [
        " ".join(encoder.tokenizer.decode_tokens(text.tolist())).replace(" ##", "")
        for text in np.split(ids, lengths.cumsum()[:-1])
    ]
    rehearsed = Corpus.unlabelled(texts, random.integers(len(KINDS), size=len(texts)).tolist())
    # The user's texts are rehearsed too, as the kind that they are not: real text holds that head best.
    other_kind = Corpus.unlabelled(corpus.texts, (1 - corpus.kinds).tolist())
    rehearsed = Corpus.joined([rehearsed, other_kind])

    class_logits, topic_logits = predict(start.network, encoder.encode(rehearsed.texts))
    rehearsed.class_targets[:] = class_logits[np.arange(len(rehearsed)), rehearsed.kinds].softmax(1).numpy()
    rehearsed.topic_targets[:, : topic_logits.shape[1]] = topic_logits.sigmoid().numpy()
    rehearsed.topic_weights[:] = 1
    return Corpus.joined([corpus, rehearsed])


@torch.no_grad()
def pull_back(tuned: Trained, start: Trained, share: float) -> None:
    """Between the two sets of weights, general text recovers much sooner than the new domain's gain fades."""
    for new, old in zip(tuned.network.parameters(), start.network.parameters(), strict=True):
        new.lerp_(old, share)
