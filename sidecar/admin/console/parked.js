// Parked events, with retry and skip.

import { call } from "./api.js";
import { $, h, render } from "./dom.js";
import { counted } from "./format.js";
import { act, badge, button, confirm, contents, empty, keyOf, load, time } from "./widgets.js";

const SKIPPING = "A skipped event is never delivered. The events behind it go on.";

let filter = {};

function outcome(verb, { changed, busy, topics }) {
  if (busy) throw new Error(`${counted(busy, "event")} stayed in the middle of an attempt. Try again.`);
  const parts = [changed > 0 && counted(changed, "event"), topics.length > 0 && counted(topics.length, "topic")];
  const subject = parts.filter(Boolean).join(" and ");
  return subject ? `${verb === "skip" ? "Skipped" : "Retrying"} ${subject}.` : "Nothing changed.";
}

function mendOne(verb, event) {
  return act(async () => {
    if (verb === "skip" && !(await confirm(`Skip event ${event.id}?`, SKIPPING, "Skip"))) return null;
    return outcome(verb, await call(verb, { ref: event.ref }));
  });
}

function mendAll(verb) {
  const chosen = { ...filter, all: true };
  return act(async () => {
    if (verb === "skip") {
      const { matched } = await call(verb, { ...chosen, dry_run: true });
      if (!matched) return "No refused or dead event matches. Choose a state to skip others.";
      const which = chosen.state ?? "refused or dead";
      if (!(await confirm(`Skip ${counted(matched, `${which} event`)}?`, SKIPPING, "Skip"))) return null;
    }
    return outcome(verb, await call(verb, chosen));
  });
}

function row(event) {
  const facts = [
    event.subscription ? `subscription ${event.subscription}` : "the relay",
    event.attempts > 0 && counted(event.attempts, "attempt"),
  ];
  return h(
    "article.parking",
    { "data-key": event.ref },
    h(
      "div.about",
      h("p", badge(event.state), " ", h("strong", event.type ?? event.id), " ", h("code", keyOf(event) ?? "no key")),
      h(event.state === "held" ? "p.why.note" : "p.why", event.error),
      h("small", event.topic, " · ", facts.filter(Boolean).join(" · "), " · parked at ", time(event.parked_at),
        Boolean(event.retry_at) && [" · next try at ", time(event.retry_at)]),
    ),
    h(
      "div.actions",
      event.state !== "held" && button("Retry", `event ${event.id}`, () => mendOne("retry", event)),
      button("Skip", `event ${event.id}`, () => mendOne("skip", event), "small.danger"),
    ),
    h("details", h("summary", "Contents"), contents(event)),
  );
}

function results({ events, more }) {
  if (!events.length) {
    return Object.keys(filter).length
      ? empty("No parked event matches")
      : empty("Nothing is parked", h("p", "Events that Kafka refuses or a handler fails on wait here, with their keys behind them."));
  }
  return [
    h(
      "div.toolbar",
      h("p.note", more ? `The first ${events.length}; those at fault come first.` : counted(events.length, "event")),
      h("div.actions", button("Retry all", "that match", () => mendAll("retry")), button("Skip all", "that match", () => mendAll("skip"), "small.danger")),
    ),
    h("div.card.rows", events.map(row)),
  ];
}

export const showParked = () => load($("#listed"), () => call("parked", filter), results);

export function offerPlaces(subscriptions) {
  const option = (value, text) => h("option", { value, "data-key": value }, text);
  render($("#narrow").place, option("", "Anything"), option("relay", "The relay"), subscriptions.map((s) => option(`:${s.name}`, s.name)));
}

$("#narrow").onsubmit = $("#narrow").onchange = (event) => {
  event.preventDefault();
  const { place = "", ...rest } = Object.fromEntries(new FormData($("#narrow")));
  const fields = { ...rest, relay: place === "relay", subscription: place.startsWith(":") && place.slice(1) };
  filter = Object.fromEntries(Object.entries(fields).filter(([, value]) => value));
  showParked();
};
