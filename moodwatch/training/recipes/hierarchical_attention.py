"""Three BiLSTMs with attention: words make clauses, clauses make sentences, sentences make the document.

Emoji and punctuation also reach each clause directly, as a second channel.
"""

import torch
from torch import Tensor, nn

from moodwatch.scoring.bundle import Input, Step
from moodwatch.training.recipes.attention import GroupAttention, membership, shares, weighted_sums
from moodwatch.training.recipes.classifier import Body, Inputs
from moodwatch.training.recipes.embeddings import FrozenVectors, WordEmbedding
from moodwatch.training.recipes.sequences import Recurrent, SequenceDropout, real_steps
from moodwatch.training.recipes.settings import Classes, EncoderSettings, Share, Size, Sizes, Weight


class HierarchicalAttention(EncoderSettings, kw_only=True, frozen=True):
    name = "hierarchical-attention"

    classes: Classes = 2
    steps: tuple[Step, ...] = ("clean", "slang", "spelling", "no-stop-words", "lemmas", "stems")
    keep_negations: bool = True
    encoder: str | None = "FacebookAI/roberta-base"
    embedding_size: Size = 300
    hidden_size: Size = 64
    dense_sizes: tuple[Size, ...] = (128, 64)
    dropout: Share = 0.03
    smote: bool = True
    # How hard sentiment words are held to equal attention, and clauses to their conjunctions.
    word_constraint: Weight = 0.1
    clause_constraint: Weight = 0.1

    def inputs(self) -> tuple[Input, ...]:
        marks: tuple[Input, ...] = ("symbols", "sentiment_words", "conjunctions", "clauses", "sentences")
        return ("tokens", *marks, *self.encoder_inputs())

    def body(self, sizes: Sizes) -> Body:
        return Hierarchy(self, sizes)


class Hierarchy(Body):
    def __init__(self, settings: HierarchicalAttention, sizes: Sizes) -> None:
        super().__init__()
        self.settings = settings
        embedding, hidden, self.size = settings.embedding_size, settings.hidden_size, 2 * settings.hidden_size
        self.words = WordEmbedding(sizes.vocabulary, embedding)
        self.frozen = FrozenVectors(sizes.encoder, embedding, settings.dropout) if sizes.encoder else None
        self.dropout = SequenceDropout(settings.dropout)
        self.word_lstm = Recurrent(embedding, hidden, "bidirectional")
        self.word_attention = GroupAttention(self.size, hints=1)
        self.sentence_lstm = Recurrent(self.size + embedding, hidden, "bidirectional")
        self.polarity = nn.Linear(self.size, 1)
        self.sentence_attention = GroupAttention(self.size, hints=1)
        self.document_lstm = Recurrent(self.size + 1, hidden, "bidirectional")
        self.document_attention = GroupAttention(self.size)

    def forward(self, inputs: Inputs) -> Tensor:
        lengths = inputs["lengths"]
        embedded = self.words(inputs["tokens"])
        if self.frozen:
            embedded = embedded + self.frozen(inputs["vectors"])
        embedded = self.dropout(embedded)

        in_clause, clause_counts = membership(inputs["clauses"], lengths)  # (text, clause, word)
        is_sentiment = inputs["sentiment_words"].unsqueeze(2)
        words = self.word_lstm(embedded, lengths)
        word_weights = self.word_attention(words, in_clause, is_sentiment)
        symbol_weights = shares(in_clause * inputs["symbols"].permute(1, 0).unsqueeze(1))
        channels = [weighted_sums(word_weights, words), weighted_sums(symbol_weights, embedded)]

        words_in_sentence, sentence_counts = membership(inputs["sentences"], lengths)
        in_sentence = (
            words_in_sentence @ in_clause.permute(0, 2, 1) > 0.0
        ).float()  # (text, sentence, clause)
        # A conjunction opens its clause: 1 continues the clause before, -1 turns against it.
        relations = weighted_sums(in_clause, inputs["conjunctions"].unsqueeze(2))
        clauses = self.sentence_lstm(self.dropout(torch.cat(channels, dim=2)), clause_counts)
        polarities = self.polarity(clauses).tanh()
        # What follows "but" starts out with more attention.
        clause_weights = self.sentence_attention(clauses, in_sentence, (relations < 0.0).float())

        sentences = weighted_sums(clause_weights, torch.cat([clauses, polarities], dim=2))
        sentences = self.document_lstm(self.dropout(sentences), sentence_counts)
        sentence_weights = self.document_attention(sentences, real_steps(sentence_counts).permute(1, 2, 0))
        if self.training:
            uneven = unequal_attention(word_weights, in_clause * is_sentiment.permute(1, 2, 0))
            attention = clause_weights.sum(1).permute(1, 0).unsqueeze(2)
            broken = broken_relations(relations, polarities, attention)
            self.penalty = self.settings.word_constraint * uneven + self.settings.clause_constraint * broken
        return weighted_sums(sentence_weights, sentences).sum(0)


def unequal_attention(weights: Tensor, marked: Tensor) -> Tensor:
    """Per text, how far the marked words of each group are from having one weight."""
    means = (weights * shares(marked)).sum(2, keepdim=True)
    return ((weights - means).square() * marked).sum() / len(weights)


def broken_relations(relations: Tensor, polarities: Tensor, attention: Tensor) -> Tensor:
    """Per text: a contrasting clause should have the opposite polarity of the one before, and a continuing
    clause the same polarity and attention. Each argument is (clause, text, 1)."""
    links = relations[1:].sign()
    polarity_gaps = (polarities[1:] - links * polarities[:-1]).square() * links.abs()
    attention_gaps = (attention[1:] - attention[:-1]).square() * (links > 0)
    return (polarity_gaps + attention_gaps).sum() / relations.shape[1]
