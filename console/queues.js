// The tree of cohorts and cluster queues, with what each uses and who waits.

import { list } from "./api.js";
import { h, percent } from "./dom.js";
import { badge, command, emptyState, heading, objectLink, quiet, simplePage } from "./parts.js";
import { href } from "./route.js";
import { counted, fullName, groupBy, number } from "./words.js";

const QUEUE_LABEL = "kueue.x-k8s.io/queue-name";
const MAX_READ = 1000;
const MAX_WAITING = 5;
/** @type {Record<string, number>} */
const SUFFIXES = {
  n: 1e-9,
  u: 1e-6,
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  P: 1e15,
  E: 1e18,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
  Pi: 2 ** 50,
  Ei: 2 ** 60,
};

/**
 * A Kubernetes quantity, exactly enough to draw.
 * @param {string} quantity
 */
const amount = (quantity) => parseFloat(quantity) * (SUFFIXES[/[a-zA-Z]*$/.exec(quantity)?.[0] ?? ""] ?? 1);

export function queuesPage() {
  return simplePage("Queues", async ({ revision: minRevision }) => {
    const [queues, cohorts, locals, unsatisfied] = await Promise.all([
      list("List", { kind: "ClusterQueue", minRevision }, (page) =>
        page.objects?.flatMap((it) => it.clusterQueue ?? []),
      ),
      list("List", { kind: "Cohort", minRevision }, (page) => page.objects?.flatMap((it) => it.cohort ?? [])),
      list("List", { kind: "LocalQueue", minRevision }, (page) => page.objects?.flatMap((it) => it.localQueue ?? [])),
      list(
        "ListDecisions",
        { unsatisfied: true, selector: QUEUE_LABEL, pageSize: MAX_READ, minRevision },
        (page) => page.decisions,
        MAX_READ,
      ),
    ]);
    if (!queues.entries.length && !cohorts.entries.length) {
      const hint = quiet("A ClusterQueue holds pods and Jobs until there is quota for them.");
      return [heading("Queues", ""), emptyState("No queues", hint, command("berth apply -f examples/queues"))];
    }
    const leadsTo = new Map(
      locals.entries.map(({ metadata, spec }) => [fullName({ namespace: "default", ...metadata }), spec?.clusterQueue]),
    );
    const queued = unsatisfied.entries.filter(({ state }) => state === "Queued");
    const waiting = groupBy(
      queued,
      ({ namespace, labels }) => leadsTo.get(`${namespace}/${labels?.[QUEUE_LABEL]}`) ?? "",
    );

    // A cohort may be named without being created.
    const byName = new Map(cohorts.entries.map((cohort) => [cohort.metadata.name, cohort]));
    for (const { spec } of [...queues.entries, ...cohorts.entries]) {
      const name = spec?.cohortName ?? spec?.parentName;
      if (name && !byName.has(name)) byName.set(name, { metadata: { name } });
    }
    const subcohorts = groupBy([...byName.values()], ({ spec }) => spec?.parentName ?? "");
    const members = groupBy(queues.entries, ({ spec }) => spec?.cohortName ?? "");
    /** @param {string} parent @returns {Child} */
    const childrenOf = (parent) => [
      subcohorts.get(parent)?.map((cohort) => {
        const title = h("h2", {}, cohort.metadata.name, " ", badge("plain", "Cohort"));
        return h("section", { class: "cohort stack" }, title, usage(cohort), childrenOf(cohort.metadata.name));
      }),
      h(
        "div",
        { class: "queues" },
        members.get(parent)?.map((queue) => queueCard(queue, waiting.get(queue.metadata.name) ?? [])),
      ),
    ];
    const pending = queues.entries.reduce((sum, { status }) => sum + (status?.pendingWorkloads ?? 0), 0);
    return [
      heading(
        "Queues",
        `${counted(queues.entries.length, "cluster queue")}, with ${counted(pending, "workload")} waiting`,
      ),
      childrenOf(""),
    ];
  });
}

/** @param {Queue} queue @param {Decision[]} waiting */
function queueCard(queue, waiting) {
  const { pendingWorkloads = 0, admittedWorkloads = 0 } = queue.status ?? {};
  const { stopPolicy = "None" } = queue.spec ?? {};
  const shown = waiting.slice(0, MAX_WAITING);
  const states = [
    badge("plain", `${number(admittedWorkloads)} admitted`),
    pendingWorkloads > 0 && badge("warn", `${number(pendingWorkloads)} waiting`),
    stopPolicy !== "None" && badge("bad", stopPolicy),
  ];
  const all = href("workloads", { show: "unsatisfied", selector: QUEUE_LABEL });
  return h(
    "section",
    { class: "card" },
    h("div", { class: "spread" }, h("h2", {}, queue.metadata.name), h("div", { class: "tools" }, states)),
    usage(queue),
    shown.length > 0 &&
      h(
        "ul",
        { class: "rows" },
        shown.map((decision) => h("li", {}, h("div", {}, objectLink(decision), quiet(decision.message)))),
      ),
    pendingWorkloads > shown.length &&
      quiet(h("a", { href: all }, `${number(pendingWorkloads - shown.length)} not shown`)),
  );
}

/** @param {Queue} queue */
function usage({ spec, status }) {
  const flavors = spec?.resourceGroups?.flatMap((group) => group.flavors ?? []) ?? [];
  const rows = (status?.flavorsUsage ?? []).flatMap(({ name: flavor, resources = [] }) =>
    resources.map(({ name, total = "0", borrowed = "0", quota }) => {
      const nominal =
        quota ??
        flavors.find((it) => it.name === flavor)?.resources?.find((it) => it.name === name)?.nominalQuota ??
        "0";
      const whole = Math.max(amount(nominal), amount(total));
      const own = h("span", { style: `width: ${percent(amount(total) - amount(borrowed), whole)}` });
      const meter = h(
        "div",
        { class: "meter" },
        own,
        h("span", { class: "borrowed", style: `width: ${percent(amount(borrowed), whole)}` }),
      );
      const figures = h(
        "div",
        {},
        h("strong", {}, `${total} of ${nominal}`),
        amount(borrowed) > 0 && quiet(`borrows ${borrowed}`),
      );
      return h("li", {}, h("div", {}, name, quiet(flavor)), meter, figures);
    }),
  );
  return rows.length > 0 && h("ul", { class: "bars" }, rows);
}
