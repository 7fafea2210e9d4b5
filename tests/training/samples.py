"""Tiny made-up training data, in which one word decides the label."""

import json
import random

from moodwatch.training.recipe import Recipe, Shape

WORDS = {
    "negative": ["awful", "broken"],
    "neutral": ["middling", "average"],
    "positive": ["lovely", "superb"],
}
FILLER = ["the", "app", "is", "today", "this", "really", "update", "screen", "my", "phone", "and", "menu"]
TINY = Recipe(embeddings=None, shape=Shape(8, 8, 8), epochs=4, learning_rate=0.03, word_dropout=0)


def rows(count, seed=0, words=WORDS):
    chooser = random.Random(seed)
    for _ in range(count):
        label = chooser.choice(list(words))
        text = [*chooser.choices(FILLER, k=chooser.randint(2, 7)), chooser.choice(words[label])]
        chooser.shuffle(text)
        yield {"text": " ".join(text), "label": label}


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
