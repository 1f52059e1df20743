// The map of the fleet as it is now.

import { h, patch } from "./dom.js";
import { FleetMap } from "./map.js";
import { emptyState, field, form, heading, options, quiet, stack } from "./parts.js";
import { currentRoute, href, remember } from "./route.js";
import { STATES, labelKeys, listFleet, stateOf } from "./targets.js";
import { counted } from "./words.js";

/**
 * The choice of a label to group by, which the timeline has too.
 * @param {URLSearchParams} query
 * @param {() => void} redraw
 */
export function groupChoice(query, redraw) {
  let chosen = query.get("group");
  const select = h("select");
  select.onchange = () => {
    chosen = select.value;
    remember({ group: chosen });
    redraw();
  };
  /**
   * Offers these targets' labels, and gives the key to group by.
   * @param {Target[]} targets
   */
  const keyFor = (targets) => {
    const { keys, best } = labelKeys(targets);
    const key = chosen === null ? best : keys.includes(chosen) ? chosen : "";
    // No label has this key, since it is not a valid one.
    patch(select, options([["-", "Kind"], ...keys.map((it) => [it])], key));
    select.value = key || "-";
    return key;
  };
  return { element: field("Group by", select), keyFor };
}

/** @param {Route} route @returns {Page} */
export function fleetPage({ query }) {
  /** @type {Target[]} */
  let all = [];
  let time = 0;
  let resource = query.get("size") ?? "";
  const selector = query.get("selector") ?? "";
  const map = new FleetMap();
  const group = groupChoice(query, draw);
  const size = h("select");
  const state = h(
    "select",
    {},
    options([["", "All"], ["tainted", "Any taint"], ...Object.entries(STATES)], query.get("state") ?? ""),
  );
  const name = h("input", { type: "search", value: query.get("name") ?? "" });
  const labels = h("input", { id: "selector", type: "search", value: selector, placeholder: "region=eu, then Enter" });
  const [count, nothing] = [h("span"), h("div")];

  const narrow = () => {
    remember({ size: resource, state: state.value, name: name.value });
    draw();
  };
  state.onchange = name.oninput = narrow;
  size.onchange = () => {
    resource = size.value;
    narrow();
  };
  const select = () => {
    location.hash = href("fleet", { ...Object.fromEntries(currentRoute().query), selector: labels.value });
  };

  function draw() {
    /** @param {Target} target */
    const hasState = (target) =>
      state.value === "tainted" ? target.taints : !state.value || stateOf(target, time) === state.value;
    const targets = all.filter((target) => target.name.includes(name.value.trim()) && hasState(target));
    const resources = new Set(
      all.flatMap(({ resources = [] }) => resources.filter(({ used }) => used).map((it) => it.name)),
    );
    const measure = resources.has(resource) ? resource : "";
    /** @param {Target} target */
    const loadOf = (target) =>
      (measure ? target.resources?.find((it) => it.name === measure)?.usedPercent : target.workloads) ?? 0;
    const full = measure ? 100 : all.reduce((most, target) => Math.max(most, loadOf(target)), 0);

    patch(size, options([["", "Workloads"], ...[...resources].sort().map((it) => [it, `${it} (%)`])], measure));
    patch(count, targets.length < all.length && `${targets.length} of `, counted(all.length, "target"));
    map.arrange(targets, group.keyFor(all));
    map.draw(
      targets.map((target) => ({ state: stateOf(target, time), load: loadOf(target) })),
      full,
      measure,
    );
    map.element.hidden = !targets.length;
    const hint =
      all.length || selector ? "None matches these filters." : "Apply some clusters or nodes, and they appear here.";
    patch(nothing, !targets.length && emptyState("No targets", quiet(hint)));
  }

  const tools = [
    group.element,
    field("Size by", size),
    field("State", state),
    field("Name", name),
    form(select, "", field("Label selector", labels)),
  ];
  return {
    title: "Fleet",
    element: stack(heading("Fleet", count, tools), map.element, nothing),
    async refresh(status) {
      all = (await listFleet(status, selector)).targets;
      time = Date.parse(status.time);
      draw();
    },
  };
}
