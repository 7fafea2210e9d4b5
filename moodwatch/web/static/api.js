// Talks to the JSON API, and tells the reader how it went.

const TOAST_MILLISECONDS = 4000;
// Relative, so that a proxy can serve the page under a path of its own.
const API = new URL("../api/", import.meta.url);

export async function post(path, body = {}) {
  const reply = await fetch(new URL(path, API), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  const content = await reply.json();
  if (!reply.ok) throw new Error(content.error);
  return content;
}

let timer;

export function toast(message) {
  const element = document.getElementById("toast");
  element.textContent = message;
  clearTimeout(timer);
  timer = setTimeout(() => (element.textContent = ""), TOAST_MILLISECONDS);
}
