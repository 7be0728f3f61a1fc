// Pieces that several pages use.

import { call, isUnlocked, unlock } from "./api.js";
import { $, h, render } from "./dom.js";
import { clock, counted, indented } from "./format.js";

const TONES = {
  good: ["published", "handled", "leading", "flowing", "running"],
  bad: ["refused", "dead", "failing", "stopped", "failed", "topic held", "no consumer"],
  warn: ["parked", "retrying", "paused", "keys held", "recovering", "in trouble"],
};

export const tone = (word) => Object.keys(TONES).find((name) => TONES[name].includes(word)) ?? "plain";
export const badge = (word) => h(`span.badge.${tone(word)}`, word.replaceAll("_", " "));
export const time = (at, precise) => h("time", { datetime: at, title: at }, clock(at, precise));
export const empty = (title, ...rest) => h("div.card.empty", h("strong", title), rest);

export function button(label, about, onclick, kind = "small") {
  return h(`button.${kind}`, { type: "button", "aria-label": `${label} ${about}`, onclick }, label);
}

// Each column is [heading, class, row => content].
export function table(rows, key, columns) {
  const cell = (row, [heading, kind, content]) => h(`td.${kind}`, { "data-label": heading }, content(row));
  return h(
    "table",
    h("thead", h("tr", columns.map(([heading, kind]) => h(`th.${kind}`, { scope: "col" }, heading)))),
    h("tbody", rows.map((row) => h("tr", { "data-key": key(row) }, columns.map((column) => cell(row, column))))),
  );
}

export function panel(title, tools, content) {
  return h("section.card", { "data-key": title }, h("div.heading", h("h2", title), tools), content);
}

export const keyOf = (event) => event.key ?? (event.key_hex ? `0x${event.key_hex}` : null);

export function contents(event) {
  const facts = [
    ["Id", event.id],
    ["Subject", event.subject],
    ["Content type", event.content_type],
    ...Object.entries(event.headers ?? {}).filter(([name]) => !/^(ce_(id|subject|type)|content-type)$/.test(name)),
  ].filter(([, value]) => value != null);
  const payload = event.payload_hex?.replace(/../g, "$& ") ?? (event.payload == null ? null : indented(event.payload));
  const note = [event.payload_hex && "binary", event.truncated && "only its start is shown"].filter(Boolean);
  return h(
    "div.contents",
    h("dl", facts.map(([name, value]) => [h("dt", name), h("dd", value)])),
    event.headers && h("h3", payload === null ? "A tombstone" : ["Payload", counted(event.size, "byte"), ...note].join(" · ")),
    Boolean(payload) && h("pre.payload", { tabindex: 0 }, payload),
  );
}

let toastTimer;

export function toast(text, failed = false) {
  render($("#toast"), h(failed ? "p.failed" : "p", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render($("#toast")), failed ? 10000 : 5000);
}

export async function confirm(title, text, verb) {
  const dialog = $("#confirm");
  $("h2", dialog).textContent = title;
  $("p", dialog).textContent = text;
  $(".primary", dialog).textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  return dialog.returnValue === "yes";
}

// Runs an action, which returns what to tell the operator.
export async function act(action) {
  if (!(await unlock())) return;
  try {
    const outcome = await action();
    if (outcome) toast(outcome);
  } catch (error) {
    toast(error.message, true);
  }
  dispatchEvent(new Event("acted"));
}

export function flip(verb, target) {
  return act(async () => {
    const { change } = await call(verb, { ...target, dry_run: true });
    if (!change) return "Nothing to do.";
    const effect = verb === "pause" ? "Writes go on, and events wait until you resume." : "Events that wait go out in order.";
    const label = verb === "pause" ? "Pause" : "Resume";
    if (!(await confirm(`${change[0].toUpperCase()}${change.slice(1)}?`, effect, label))) return null;
    await call(verb, target);
    return `Done: ${change}.`;
  });
}

// Fills `place` from a call that needs the token. An answer that a later call has overtaken is dropped.
export async function load(place, fetchAnswer, view) {
  const turn = (place.turn = Symbol());
  if (!isUnlocked()) {
    const action = h("button.primary", { type: "button", onclick: unlock }, "Unlock");
    render(place, empty("This page is locked", h("p", "Events and actions need the sidecar’s token."), action));
    place.removeAttribute("aria-busy");
    return;
  }
  place.setAttribute("aria-busy", "true");
  const content = await fetchAnswer().then(view, (error) => empty("That did not work", h("p.fault", error.message)));
  if (turn !== place.turn) return;
  place.removeAttribute("aria-busy");
  render(place, content);
}
