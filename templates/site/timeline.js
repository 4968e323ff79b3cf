"use strict";
// Who had claimed what: the filters, the chart and the tables, all drawn from the address.

const MOST_BARS = 600, PAGE_ROWS = 25, SHORTEST_RANGE = 10 * MINUTE;
const controls = byId("controls").elements;
const chart = byId("chart");
let data, actions, claims;

function load() {
  data = JSON.parse(byId("data").textContent);
  actions = data.actions.map((action) => ({ ...action, at: Date.parse(action.at) }));
  claims = data.claims.map((held, number) => {
    const claim = { notes: [], steps: [], ...held, number, from: Date.parse(held.from), to: Date.parse(held.to) };
    claim.isTakeover = Boolean(claim.taken_over_from) && !claim.is_passed;
    claim.story = `${claim.id}: ${holderOf(claim)}, from ${stamp(claim.from)}; ${endOf(claim)}`;
    return claim;
  }).reverse();
  const agents = [...new Set([...claims, ...actions].map((item) => item.agent))].sort(inOrder);
  controls.agent.replaceChildren(controls.agent.options[0], ...agents.map((agent) => new Option(agent, agent)));
}

function holderOf(claim) {
  const from = claim.taken_over_from;
  if (claim.is_passed) return `${claim.agent}, passed on by ${claim.actor}`;
  return claim.agent + (claim.actor ? ` (run by ${claim.actor})` : "") + (from ? `, took it over from ${from}` : "");
}

function endOf(claim) {
  const minutes = Math.round((claim.to - claim.from) / MINUTE);
  const length = minutes < 60 ? span(claim.to - claim.from) : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  const when = `at ${stamp(claim.to)}, after ${length}`;
  switch (claim.ending) {
    case "live": return `still claimed, until ${stamp(claim.to)}`;
    case "forced": return `release forced by ${claim.ended_by} ${when}`;
    case "submitted": return `submitted for review ${when}`;
    case "replaced": return `passed on or replaced ${when}`;
    default: return `${claim.ending} ${when}`;
  }
}

function filtered() {
  const [agent, id, show] = ["agent", "id", "show"].map(address.get);
  const isAbout = (item) => !id || (item.id && isNamedBy(id, item.id, `${item.id} ${data.titles[item.id] ?? ""}`));
  const isWanted = (item, names) => (!agent || names.includes(agent)) && isAbout(item);
  const isShown = (claim) => !show || (show === "takeover" ? claim.isTakeover : claim.ending === show);
  const isLikeThem = (action) => !show || (show === "forced" && action.is_forced);
  return {
    claims: claims.filter((claim) => isShown(claim) && isWanted(claim, [claim.agent, claim.ended_by])),
    actions: actions.filter((action) => isLikeThem(action) && isWanted(action, [action.agent, action.actor])),
  };
}

// The times in the address. A side that it leaves out is open.
function limits() {
  const [from, to] = ["from", "to"].map((key) => Date.parse(`${address.get(key)}Z`));
  return { from: isNaN(from) ? -Infinity : from, to: isNaN(to) ? Infinity : to };
}

// What the chart spans: the limits, or else just the claims that it draws.
function rangeOf(drawn) {
  const { from, to } = limits();
  const times = drawn.flatMap((claim) => [claim.from, claim.to]);
  if (times.length === 0) times.push([from, to, Date.now()].find(isFinite));
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const margin = Math.max((last - first) / 100, SHORTEST_RANGE / 2);
  const isMoment = to - from < MINUTE;
  return {
    from: isFinite(from) && !isMoment && drawn.length < MOST_BARS ? from : first - margin,
    to: isFinite(to) && !isMoment ? to : last + margin,
  };
}

// To includes its minute.
const within = ({ from, to }, found) => found.claims.filter((claim) => from <= to && claim.to >= from && claim.from < to + MINUTE);

const inAddress = (time) => stamp(time).replace(" ", "T");
const timeOf = (time) => element("time", {}, stamp(time));

function nameOf(id) {
  const name = element("span", { className: "id" }, id ?? "");
  if (!Object.hasOwn(data.titles, id)) return name;
  const parts = [name, ` ${data.titles[id]}`];
  return data.has_pages ? element("a", { href: `artifacts/${id}.html` }, ...parts) : element("span", {}, ...parts);
}

// Its notes, its renewals and whatever its holder did after it ran out, in order.
function notesOf(claim, { withRenewals } = {}) {
  const lines = new Map(claim.notes.map(({ author, at, text }) => [at + author, { author, at, text, what: "" }]));
  for (const [at, action] of claim.steps) {
    const line = lines.get(at + claim.agent) ?? { author: claim.agent, at, text: "" };
    line.what = action === "renew" ? ", renewed" : `, ${action} after it ran out`;
    if (withRenewals || action !== "renew") lines.set(at + claim.agent, line);
  }
  const items = [...lines.values()].sort((a, b) => inOrder(a.at, b.at)).map(({ author, at, what, text }) =>
    element("li", {}, element("span", { className: "dim" }, `${author}, ${stamp(Date.parse(at))}${what}${text && ": "}`), text));
  return items.length > 0 ? element("ul", { className: "notes" }, ...items) : null;
}

// One page of a table. The section's ID is also the address's key for the page.
function showTable(key, items, columns) {
  const pages = Math.ceil(items.length / PAGE_ROWS);
  const page = Math.min(Math.max(parseInt(address.get(key)) || 1, 1), pages);
  const rows = items.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map((item) =>
    element("tr", {}, ...Object.entries(columns).map(([heading, cellOf]) => {
      const cell = element("td", {}, cellOf(item));
      cell.dataset.heading = heading;
      return cell;
    })));
  const headings = Object.keys(columns).map((heading) => element("th", { scope: "col" }, heading));
  const goTo = (to, control) => {
    address.set({ [key]: to });
    show();
    (byId(control.id).disabled ? byId(`${key}-page`) : byId(control.id)).focus();
  };
  const turn = (label, to) => element("button", {
    id: `${key}-${label}`, disabled: to < 1 || to > pages, onclick() { goTo(to, this); },
  }, label);
  const firstTime = (number) => items[number * PAGE_ROWS].from ?? items[number * PAGE_ROWS].at;
  const choices = Array.from({ length: pages }, (_, number) =>
    new Option(`Page ${number + 1} of ${pages}, from ${stamp(firstTime(number))}`, number + 1, false, number + 1 === page));
  const jump = element("select", { id: `${key}-page`, ariaLabel: "Page", onchange() { goTo(this.value, this); } }, ...choices);
  byId(key).hidden = items.length === 0;
  byId(key).lastChild.replaceChildren(
    element("div", { className: "buttons", hidden: pages < 2 }, turn("Newer", page - 1), turn("Older", page + 1), jump),
    element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows)),
  );
}

const focusChart = () => (chart.querySelector(".bar[tabindex='0']") ?? byId("reset")).focus();

function closeChoice() {
  const bar = chart.querySelector(".bar[aria-pressed=true]");
  choose("");
  (bar ?? byId("reset")).focus();
}

function showChoice() {
  const chosen = address.get("claim");
  const bars = [...chart.querySelectorAll(".bar")];
  const stop = bars.find((bar) => bar.dataset.number === chosen) ?? bars[0];
  for (const bar of bars) {
    bar.ariaPressed = bar.dataset.number === chosen;
    bar.tabIndex = bar === stop ? 0 : -1;
  }
  const claim = claims.find((claim) => String(claim.number) === chosen);
  byId("details").hidden = !claim;
  if (!claim) return;
  const margin = Math.max(claim.to - claim.from, SHORTEST_RANGE);
  const zoom = () => {
    change({ from: inAddress(claim.from - margin), to: inAddress(claim.to + margin) });
    focusChart();
  };
  const branch = claim.branch ? ` on the branch ${claim.branch}` : "";
  byId("details").replaceChildren(element("div", {},
    element("h2", {}, nameOf(claim.id)),
    element("p", {}, `Held by ${holderOf(claim)}.`),
    element("p", {}, `Claimed at ${stamp(claim.from)}${branch}; ${count(claim.renewals, "renewal")}; ${endOf(claim)}.`),
    notesOf(claim, { withRenewals: true }),
    element("p", { className: "buttons" }, element("button", { onclick: zoom }, "Zoom to it"), element("button", { onclick: closeChoice }, "Close")),
  ));
}

function whyEmpty(range) {
  if (claims.length === 0) return "Nobody has claimed anything yet. Take work with “forgeplan next”.";
  if (range.from > range.to) return "From is after To. Change one of them, or press Reset.";
  if (range.to - range.from < MINUTE) return "Nobody had claimed anything like that at that moment.";
  return "No claim matches. Widen the dates, change a filter, or press Reset.";
}

function show() {
  const found = filtered();
  const wanted = limits();
  const shown = within(wanted, found);
  const drawn = shown.slice(0, MOST_BARS);
  for (const key of ["agent", "id", "show", "lanes", "from", "to"]) {
    // A date that is being typed must not be written over.
    const isTyping = controls[key] === document.activeElement && controls[key] === lastTyped;
    if (!isTyping) setControl(controls[key], address.get(key));
  }

  const takeovers = count(shown.filter((claim) => claim.isTakeover).length, "takeover");
  const forced = count(shown.filter((claim) => claim.ending === "forced").length, "forced release");
  const cut = shown.length > MOST_BARS ? ` The chart has the latest ${MOST_BARS}; zoom in or filter to see the others.` : "";
  byId("count").textContent = `${count(shown.length, "claim")}, with ${takeovers} and ${forced}.${cut}`;
  byId("empty").textContent = whyEmpty(wanted);
  byId("to-table").hidden = shown.length === 0;
  byId("empty").hidden = shown.length > 0;
  byId("drawing").hidden = shown.length === 0;

  const labels = [(claim) => claim.agent, (claim) => claim.id];
  if (address.get("lanes") === "artifact") labels.reverse();
  if (shown.length > 0) drawChart(chart, drawn, rangeOf(drawn), ...labels);
  else chart.replaceChildren();
  showChoice();
  showTable("claims", shown, {
    From: (claim) => timeOf(claim.from),
    Artifact: (claim) => nameOf(claim.id),
    Holder: holderOf,
    End: endOf,
    Notes: (claim) => notesOf(claim),
  });
  showTable("actions", found.actions.filter(({ at }) => at >= wanted.from && at < wanted.to + MINUTE), {
    Time: (action) => timeOf(action.at),
    Action: (action) => action.action.replace("_", " "),
    Artifact: (action) => element("span", { className: "id" }, action.id ?? ""),
    Who: (action) => action.agent + (action.actor ? ` (run by ${action.actor})` : ""),
    Detail: (action) => action.detail || null,
  });
}

// The control whose changes are one step of Back, for as long as it has the focus.
let lastTyped = null;

function change(changes, options) {
  address.set({ claims: "", actions: "", ...changes }, options);
  show();
}

function choose(number) {
  address.set({ claim: number }, { isStep: false });
  showChoice();
}

// Moves the range by a share of its length, and scales it about its middle.
function move(share, scale) {
  const { from, to } = rangeOf(within(limits(), filtered()).slice(0, MOST_BARS));
  const middle = (from + to) / 2 + (to - from) * share;
  const half = Math.min(Math.max((to - from) * scale, SHORTEST_RANGE), 3650 * DAY) / 2;
  change({ from: inAddress(middle - half), to: inAddress(middle + half) });
}

byId("controls").onsubmit = (event) => event.preventDefault();
byId("controls").onchange = ({ target }) => {
  const isDate = target.type === "datetime-local";
  // A year passes through 0002, 0020 and 0202 as it is typed.
  const isHalfTyped = target.validity.badInput || (isDate && target.value.startsWith("0"));
  const isStep = lastTyped !== target;
  if (isHalfTyped) return;
  lastTyped = isDate ? target : null;
  change({ [target.name]: target.value, claim: "" }, { isStep });
};
byId("controls").addEventListener("focusout", () => { lastTyped = null; });
byId("to-table").onclick = () => byId("claims").firstChild.focus();
byId("earlier").onclick = () => move(-0.5, 1);
byId("later").onclick = () => move(0.5, 1);
byId("zoom-in").onclick = () => move(0, 0.5);
byId("zoom-out").onclick = () => move(0, 2);
byId("reset").onclick = () => change({ agent: "", id: "", show: "", from: "", to: "", claim: "" });
chart.onclick = ({ target }) => {
  choose(target.closest(".bar")?.dataset.number ?? "");
  byId("details").scrollIntoView({ block: "nearest" });
};
chart.onkeydown = (event) => {
  const bar = barAfterKey(chart, event.target, event.key);
  if (!bar) return;
  event.preventDefault();
  choose(bar.dataset.number);
  byId("details").scrollIntoView({ block: "nearest" });
  bar.focus();
};
addEventListener("keydown", (event) => event.key === "Escape" && !byId("details").hidden && closeChoice());

// A phone also resizes when its address bar slides away, which changes nothing here.
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) show();
  drawnWidth = innerWidth;
});
addEventListener("hashchange", () => {
  lastTyped = null;
  show();
});
addEventListener("refreshed", () => {
  const [scrolled, hadFocus] = [chart.scrollTop, chart.contains(document.activeElement)];
  load();
  show();
  if (hadFocus) focusChart();
  chart.scrollTop = scrolled;
});
load();
addEventListener("pageshow", show);
