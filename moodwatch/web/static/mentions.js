// Corrections by click or key, and the words that weighed most. Text is only ever set as text.

import { post, toast } from "./api.js";

const KEYS = { 1: "negative", 2: "neutral", 3: "positive", 0: "none" };
// A word is marked if it moved the log-odds by this much, and by this share of what the heaviest did.
const LEAST_WEIGHT = 0.1;
const LEAST_SHARE = 0.4;

const cards = () => [...document.querySelectorAll(".mention")];
const mentionOf = (card) => JSON.parse(card.dataset.mention);

// In order, so that the last of two quick corrections is the one that stays.
let corrections = Promise.resolve();

function correct(card, sentiment) {
  const { kind, ...mention } = mentionOf(card);
  corrections = corrections.then(async () => {
    try {
      const saved = await post("corrections", { ...mention, sentiment });
      for (const button of card.querySelectorAll("[aria-pressed]")) {
        button.setAttribute("aria-pressed", button.value === saved.sentiment);
      }
      card.querySelector(".judged").hidden = Boolean(saved.correction);
      card.querySelector(".corrected").hidden = !saved.correction;
      toast(saved.correction ? `Marked ${saved.correction}` : "Correction taken back");
    } catch (error) {
      toast(`Not saved: ${error.message}`);
    }
  });
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".mention button")) correct(target.closest(".mention"), target.value);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const card = event.target.closest(".mention");
  const all = cards();
  const move = (by) => all[card ? all.indexOf(card) + by : 0]?.focus();
  if (event.key === "j") move(1);
  else if (event.key === "k") move(-1);
  else if (event.key === "/") document.querySelector("[type=search]")?.focus();
  else if (event.key === "o" && card) card.querySelector(".original")?.click();
  else if (Object.hasOwn(KEYS, event.key) && card && !event.repeat) {
    correct(card, KEYS[event.key]);
    if (event.key !== "0") move(1);
  } else return;
  event.preventDefault();
});

async function highlight(card) {
  const { text, kind } = mentionOf(card);
  const [{ words }] = (await post("score", { texts: [text], kind, explain: true })).scores;
  const least = Math.max(LEAST_WEIGHT, LEAST_SHARE * Math.abs(words[0]?.weight ?? 0));
  const pieces = text.split(/(\s+)/).map((piece) => {
    const weight = words.find(({ word }) => word === piece)?.weight ?? 0;
    if (Math.abs(weight) < least) return piece;
    const leaning = weight < 0 ? "negative" : "positive";
    return Object.assign(document.createElement("mark"), {
      textContent: piece,
      className: leaning,
      title: `Weighed towards ${leaning}`,
    });
  });
  card.querySelector(".text").replaceChildren(...pieces);
}

// Weighing scores a text once for each of its words, so it waits until a mention is in view, one at a time.
let highlights = Promise.resolve();
const inView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    inView.unobserve(target);
    highlights = highlights.then(() => highlight(target)).catch(console.warn);
  }
});
cards().filter((card) => mentionOf(card).text).forEach((card) => inView.observe(card));
