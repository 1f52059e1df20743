// The list of workloads, a page at a time.

import { call } from "./api.js";
import { h, patch } from "./dom.js";
import { decisionTable, emptyState, field, form, heading, options, quiet, stack } from "./parts.js";
import { href } from "./route.js";

const PAGE_SIZE = 100;

/** @param {Route} route @returns {Page} */
export function workloadsPage({ query }) {
  const { namespace = "", selector = "", target = "", show = "", after = "" } = Object.fromEntries(query);
  const inputs = {
    show: h(
      "select",
      { id: "show" },
      options(
        [
          ["", "All"],
          ["unsatisfied", "Unsatisfied"],
          ["held", "Held"],
        ],
        show,
      ),
    ),
    namespace: h("input", { id: "namespace", value: namespace }),
    selector: h("input", { id: "selector", value: selector, placeholder: "app=web" }),
    target: h("input", { id: "target", value: target }),
  };
  const filter = () => {
    location.hash = href(
      "workloads",
      Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value.trim()])),
    );
  };
  const fields = [
    field("Show", inputs.show),
    field("Namespace", inputs.namespace),
    field("Label selector", inputs.selector),
    field("Target", inputs.target),
  ];
  const results = stack();
  return {
    title: "Workloads",
    element: stack(
      heading("Workloads", "", form(filter, "tools", fields, h("button", { id: "filter" }, "Filter"))),
      results,
    ),
    async refresh({ revision }) {
      const request = { namespace, selector, target, unsatisfied: show === "unsatisfied", held: show === "held" };
      const { decisions, nextPageToken } = await call("ListDecisions", {
        ...request,
        pageSize: PAGE_SIZE,
        pageToken: after,
        minRevision: revision,
      });
      const next = href("workloads", { namespace, selector, target, show, after: nextPageToken });
      patch(
        results,
        decisions
          ? h("div", { class: "card" }, decisionTable(decisions))
          : emptyState("No workloads", quiet("None that you may see matches these filters.")),
        nextPageToken && h("div", { class: "tools" }, h("a", { class: "button", href: next }, "Next page")),
      );
    },
  };
}
