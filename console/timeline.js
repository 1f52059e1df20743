// One slider from the past, through now, into the deadlines to come.

import { changeFeed, countWorkloads, isEmptying, isMove } from "./changes.js";
import { h, patch, percent } from "./dom.js";
import { groupChoice } from "./fleet.js";
import { FleetMap } from "./map.js";
import { badge, button, card, emptyState, field, heading, options, quiet, stack } from "./parts.js";
import { loadReplay } from "./replay.js";
import { currentRoute, href, remember } from "./route.js";
import { clock, duration, iso, now, relative } from "./time.js";
import { workloadsThat } from "./words.js";

/** In seconds, on either side of now. */
const SPANS = [120, 300, 900, 3600, 21600, 86400, 604800];
const DEFAULT_SPAN = 300;
/** The slider's positions on either side of now, and the bars across both sides. */
const [STEPS, BARS] = [300, 120];
const MAX_LISTED = 6;

/** @param {Route} route @returns {Page} */
export function timelinePage({ query }) {
  /**
   * The time that is shown. Without one, the page follows the present.
   * @type {number | undefined}
   */
  let at = Date.parse(query.get("at") ?? "") || undefined;
  const asked = SPANS.find((it) => it === Number(query.get("span"))) ?? DEFAULT_SPAN;
  let span = asked * 1000;
  /** @type {Awaited<ReturnType<typeof loadReplay>> | undefined} */
  let replay;
  let full = 0;
  let isHeld = false;
  let isQueued = false;

  const map = new FleetMap();
  const group = groupChoice(query, arrange);
  const spans = h(
    "select",
    { id: "span" },
    options(
      SPANS.map((it) => [String(it), `± ${duration(it * 1000)}`]),
      String(asked),
    ),
  );
  const slider = h("input", { type: "range", min: -STEPS, max: STEPS, value: 0, "aria-label": "Time" });
  const [readout, chart, axis, limits] = [
    h("div", { class: "readout" }),
    h("div", { class: "histogram", "aria-hidden": "true" }),
    h("div", { class: "axis" }),
    h("div"),
  ];
  const [moves, nothing] = [stack(), h("div")];

  /** @param {number | undefined} time */
  const show = (time) => {
    at = time;
    if (!isQueued) requestAnimationFrame(draw);
    isQueued = true;
  };
  const record = () => remember({ at: at ? iso(at) : "" });
  /** @param {number | undefined} time */
  const jump = (time) => {
    show(time);
    record();
  };
  /** @param {1 | -1} direction */
  const skip = (direction) => {
    const from = at ?? replay?.now ?? 0;
    const times = (replay?.changes ?? []).filter(isShown).map(({ time }) => Date.parse(time));
    const next = direction > 0 ? times.find((time) => time > from) : times.reverse().find((time) => time < from);
    if (next) jump(next);
  };
  slider.oninput = () =>
    show(replay && slider.valueAsNumber ? replay.now + (slider.valueAsNumber * span) / STEPS : undefined);
  // Browsers limit how often the address may change, so it is not recorded during a drag.
  slider.onchange = record;
  slider.onpointerdown = () => (isHeld = true);
  slider.onpointerup = slider.onpointercancel = slider.onblur = () => (isHeld = false);
  spans.onchange = () => {
    const kept = at && Math.abs(at - now()) <= Number(spans.value) * 1000 ? iso(at) : "";
    location.hash = href("timeline", { ...Object.fromEntries(currentRoute().query), span: spans.value, at: kept });
  };

  function arrange() {
    if (!replay) return;
    map.arrange(replay.targets, group.keyFor(replay.targets));
    draw();
  }

  function draw() {
    isQueued = false;
    if (!replay) return;
    const { now, start, end, changes } = replay;
    const time = Math.max(start, Math.min(end, at ?? now));
    slider.valueAsNumber = Math.round(((time - now) / span) * STEPS);
    slider.setAttribute("aria-valuetext", `${clock(time)}, ${relative(time, now)}`);
    chart.style.setProperty("--at", percent(time - now + span, 2 * span));
    map.draw(replay.looksAt(time), full);

    const isPast = time < now;
    const [from, to] = isPast ? [time, now] : [now, time];
    const between = changes.filter(
      (change) => isShown(change) && Date.parse(change.time) > from && Date.parse(change.time) <= to,
    );
    const [moved, emptied] = [countWorkloads(between.filter(isMove)), countWorkloads(between.filter(isEmptying))];
    const summary = isPast
      ? `Since then, ${workloadsThat(moved, "has", "have")} left a target.`
      : `By then, ${workloadsThat(moved, "leaves", "leave")} a target.`;
    patch(
      readout,
      h("strong", {}, clock(time)),
      badge(
        time === now ? "good" : "plain",
        time === now ? "Now" : `${isPast ? "Past" : "Foreseen"}, ${relative(time, now)}`,
      ),
      h(
        "span",
        { class: "quiet" },
        time === now ? "Drag back to see what happened, or ahead to see what will." : summary,
      ),
      emptied > 0 && badge("bad", `${emptied} ${isPast ? "lost" : "lose"} every target`),
    );
    // The moves that are nearest to the time shown, on the way from there to now.
    const listed =
      time === now
        ? changes.filter((change) => isShown(change) && !change.revision)
        : isPast
          ? between
          : between.reverse();
    const title = time === now ? "Next moves" : isPast ? "Moves that followed" : "Last moves before then";
    patch(moves, card(title, changeFeed(listed.slice(0, MAX_LISTED), "Nothing moves.")));
  }

  /** @param {Status} status */
  async function refresh(status) {
    // Reading would make the drag stutter, and a new present would shift the scale under the hand.
    if (isHeld) return;
    const distance = at ? Math.abs(at - Date.parse(status.time)) : 0;
    const seconds = SPANS.find((it) => it >= asked && it * 1000 >= distance) ?? SPANS[SPANS.length - 1];
    const loaded = await loadReplay(status, seconds * 1000);
    if (isHeld) return;
    replay = loaded;
    span = seconds * 1000;
    spans.value = String(seconds);
    const { now, start, end, changes, targets } = loaded;
    full = [start, now, end].flatMap(loaded.looksAt).reduce((most, { load }) => Math.max(most, load), 0);
    patch(chart, histogram(changes, now - span, 2 * span));
    patch(
      axis,
      [-1, -0.5, 0, 0.5, 1].map((part) =>
        part ? h("span", {}, relative(now + part * span, now)) : h("strong", {}, "now"),
      ),
    );
    const isCut = start > now - span || end < now + span;
    patch(
      limits,
      isCut &&
        quiet(
          `There are too many changes to read them all, so the slider reaches only from ${clock(start)} to ${clock(end)}.`,
        ),
    );
    patch(
      nothing,
      !targets.length && emptyState("No targets", quiet("Apply some clusters or nodes, and they appear here.")),
    );
    body.hidden = !targets.length;
    arrange();
  }

  const buttons = [
    button("Previous move", () => skip(-1)),
    button("Now", () => jump(undefined)),
    button("Next move", () => skip(1)),
  ];
  const scrubber = h(
    "div",
    { class: "card scrubber" },
    h("div", { class: "spread" }, readout, h("div", { class: "tools" }, buttons)),
    h("div", {}, chart, slider, axis),
    limits,
  );
  const body = stack(scrubber, h("div", { class: "columns aside" }, map.element, moves));
  const subtitle =
    "Bars count moves. A red one, with a dot, leaves a workload with no target. On the map, + and − compare with now.";
  return {
    title: "Timeline",
    element: stack(heading("Timeline", subtitle, group.element, field("Range", spans)), body, nothing),
    refresh,
  };
}

/**
 * Whether it shows on the map.
 * @param {Change} change
 */
const isShown = ({ added, removed }) => Boolean(added || removed);

/** @param {Change[]} changes @param {number} start @param {number} width */
function histogram(changes, start, width) {
  const bars = Array.from({ length: BARS }, () => ({ count: 0, isBad: false }));
  for (const change of changes.filter(isShown)) {
    const bar = bars[Math.floor(((Date.parse(change.time) - start) / width) * BARS)];
    if (!bar) continue;
    bar.count += 1;
    bar.isBad = bar.isBad || isEmptying(change);
  }
  // By the square root, so that one large write does not flatten the rest.
  const tallest = Math.sqrt(Math.max(...bars.map(({ count }) => count)));
  return bars.map(({ count, isBad }, index) =>
    h("span", {
      class: isBad ? "bad" : index < BARS / 2 ? "past" : "",
      style: `height: ${percent(Math.sqrt(count), tallest)}`,
    }),
  );
}
