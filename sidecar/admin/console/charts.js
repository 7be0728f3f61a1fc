// Small time charts.

import { h } from "./dom.js";
import { clock } from "./format.js";

const GAP_MS = 20000;

// The next round number at or above `value`, whose half is round too.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value) * unit;
}

// Splits the points wherever samples are missing.
function stretches(samples, field) {
  const found = [];
  let last = null;
  for (const sample of samples.filter((each) => each[field] != null)) {
    if (!last || sample.time - last.time > GAP_MS) found.push([]);
    found.at(-1).push((last = sample));
  }
  return found;
}

// `view` has the samples, the period's `from` and `to`, the time that is `pointed` at, and `point()` to set it.
// The first of `fields` is the chart's own, and any other is drawn faintly behind it.
export function chart({ title, kind, fields, least, format, now, describe }, view) {
  const { samples, from, to, pointed } = view;
  const top = ceiling(Math.max(least, ...samples.flatMap((sample) => fields.map((field) => sample[field] ?? 0))));
  const x = (sample) => (((sample.time - from) / (to - from)) * 1000).toFixed(1);
  const trace = (points, field) => points.map((p) => `${x(p)} ${(100 - (p[field] / top) * 100).toFixed(1)}`).join("L");
  const path = (field, shape) => stretches(samples, field).map((points) => shape(points, trace(points, field))).join("");
  const line = (_, points) => `M${points}h0`;
  const area = (points, traced) => `M${x(points[0])} 100L${traced}V100Z`;

  const nearest = pointed && samples.find((sample) => Math.abs(sample.time - pointed) <= (to - from) / 200 + 2600);
  const [figure, unit, note] = describe(nearest || now);
  const onpointermove = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    view.point(from + ((event.clientX - box.left) / box.width) * (to - from));
  };
  return h(
    `section.card.chart.${kind}`,
    h("h2", title),
    h("p.figure", h("strong", figure), " ", unit),
    h("p.note", nearest ? `at ${clock(nearest.time)}` : note),
    h(
      "div.plot",
      h("div.scale", { "aria-hidden": "true" }, h("span", format(top)), h("span", format(top / 2)), h("span", "0")),
      h(
        "svg",
        {
          viewBox: "0 0 1000 100",
          preserveAspectRatio: "none",
          role: "img",
          "aria-label": `${title} since ${clock(from)}, on a scale up to ${format(top)}`,
          onpointermove,
          onpointerleave: () => view.point(null),
        },
        h("path.grid", { d: "M0 0H1000M0 50H1000M0 100H1000" }),
        h("path.area", { d: path(fields[0], area) }),
        fields.map((field, i) => h(i ? "path.line.faint" : "path.line", { d: path(field, line) })),
        Boolean(nearest) && h("line.cursor", { x1: x(nearest), x2: x(nearest), y1: 0, y2: 100 }),
      ),
      h("div.period", { "aria-hidden": "true" }, h("span", clock(from).slice(-8, -3)), h("span", "now")),
    ),
  );
}
