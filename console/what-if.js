// Tries a change on a copy of the fleet. It calls only Preview, which stores nothing.

import { changeFeed, countWorkloads, effectsOf, isEmptying, isMove } from "./changes.js";
import { h, patch } from "./dom.js";
import {
  card,
  decisionTable,
  emptyState,
  failure,
  field,
  figure,
  form,
  heading,
  note,
  options,
  quiet,
  stack,
} from "./parts.js";
import { remember } from "./route.js";
import { listTargets } from "./targets.js";
import { clock, duration } from "./time.js";
import { counted, kindName, parseTaint } from "./words.js";

const MAX_LISTED = 50;
const ACTIONS = [
  ["", "Taint targets"],
  ["untaint", "Remove a taint"],
  ["delete", "Remove targets"],
  ["apply", "Apply manifests"],
];

/** @param {Route} route @returns {Page} */
export function whatIfPage({ query }) {
  /** @param {string} name */
  const stated = (name) => query.get(name) ?? "";
  const action = h("select", {}, options(ACTIONS, stated("action")));
  const kind = h(
    "select",
    {},
    options(
      [
        ["ManagedCluster", "Clusters"],
        ["Node", "Nodes"],
      ],
      stated("kind"),
    ),
  );
  const names = h("input", { value: stated("names"), placeholder: "frankfurt paris" });
  const selector = h("input", { value: stated("selector"), placeholder: "region=eu" });
  const taint = h("input", { value: stated("taint"), placeholder: "drain:NoSelect" });
  const manifest = h("textarea", { rows: 14, spellcheck: "false" });
  const targetFields = stack(field("Kind", kind), field("Names", names), field("Or a label selector", selector));
  const [taintField, manifestField] = [field("Taint", taint), field("Manifests, as YAML or JSON", manifest)];
  const results = h(
    "div",
    { class: "stack", "aria-live": "polite" },
    emptyState("Nothing tried yet", quiet("Describe a change, and see which workloads would move, when and why.")),
  );
  let latest = 0;

  const showFields = () => {
    targetFields.hidden = action.value === "apply";
    manifestField.hidden = action.value !== "apply";
    taintField.hidden = action.value === "apply" || action.value === "delete";
  };
  action.onchange = showFields;
  showFields();

  async function request() {
    if (action.value === "apply") return { apply: { manifest: manifest.value } };
    const targets = {
      kind: /** @type {TargetKind} */ (kind.value),
      names: names.value.split(/[\s,]+/).filter(Boolean),
      selector: selector.value.trim(),
    };
    if (Boolean(targets.names.length) === Boolean(targets.selector))
      throw new Error("give either names or a label selector");
    if (action.value === "delete") {
      const { entries } = await listTargets(targets.kind, targets);
      const missing = targets.names.find((name) => !entries.some((it) => it.name === name));
      if (missing || !entries.length)
        throw new Error(`there is no ${kindName(targets.kind)} ${missing ?? "with these labels"}`);
      return { delete: { deletions: entries.map(({ kind, name }) => ({ object: { kind, name } })) } };
    }
    const parsed = parseTaint(taint.value.trim());
    if (!parsed) throw new Error("write the taint as key:Effect or key=value:Effect");
    if (action.value === "untaint") return { removeTaints: [{ ...targets, key: parsed.key, effect: parsed.effect }] };
    return { addTaints: [{ ...targets, taint: parsed }] };
  }

  async function run() {
    const attempt = ++latest;
    // Manifests stay out of the address: they are long, and may hold what should not be pasted into a chat.
    remember({
      action: action.value,
      kind: kind.value,
      names: names.value,
      selector: selector.value,
      taint: taint.value,
    });
    patch(results, quiet("Working out what would move…"));
    const answer = await request().then(effectsOf).then(outcome, failure);
    if (attempt === latest) patch(results, answer);
  }

  const fields = form(
    run,
    "card",
    field("Change", action),
    targetFields,
    taintField,
    manifestField,
    h("button", { class: "primary" }, "Preview"),
  );
  return {
    title: "What if",
    element: stack(
      heading("What if", "Try a change on a copy of the fleet. Nothing is stored."),
      h("div", { class: "columns form" }, fields, results),
    ),
    // A preview is costly, and a reader expects it to hold still, so only a pasted address runs one unasked.
    async refresh() {
      if (!latest && !targetFields.hidden && (stated("names") || stated("selector"))) await run();
    },
  };
}

/** @param {Awaited<ReturnType<typeof effectsOf>>} effects */
function outcome({ time, changes, short, truncated, warnings }) {
  /** @param {string} at */
  const timeOf = (at) => (Date.parse(at) > time ? `after ${duration(Date.parse(at) - time)}` : "at once");
  const figures = [
    figure("would leave a target", countWorkloads(changes.filter(isMove)), "warn"),
    figure("would lose every target", countWorkloads(changes.filter(isEmptying)), "bad"),
    figure("would gain a target", countWorkloads(changes.filter(({ added }) => added)), "good"),
    figure("would end up unsatisfied", short.length, "bad"),
  ];
  /** @param {unknown[]} all @param {string} noun */
  const rest = (all, noun) =>
    all.length > MAX_LISTED && quiet(`Not shown: ${counted(all.length - MAX_LISTED, `more ${noun}`)}.`);
  return [
    h("div", { class: "figures" }, figures),
    warnings.map((warning) => note("warn", warning)),
    truncated && note("warn", "The forecast was cut short, so these counts may be too low."),
    card(
      `What would change, as of ${clock(time)}`,
      changeFeed(changes.slice(0, MAX_LISTED), "No workload would move.", { timeOf }),
      rest(changes, "change"),
    ),
    short.length > 0 && card("Left unsatisfied", decisionTable(short.slice(0, MAX_LISTED)), rest(short, "workload")),
  ];
}
