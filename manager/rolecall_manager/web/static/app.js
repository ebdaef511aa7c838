// The frame around the pages: the address, the bar, the theme and the keys.

import { token } from "./api.js";
import { watchConnection } from "./connection.js";
import { draw, h } from "./dom.js";
import { unfoldTo } from "./drafts.js";
import { icon } from "./icons.js";
import { Page, route } from "./page.js";
import backlog from "./pages/backlog.js";
import batches from "./pages/batches.js";
import job from "./pages/job.js";
import jobs from "./pages/jobs.js";
import memory from "./pages/memory.js";
import overview from "./pages/overview.js";
import signIn from "./pages/sign-in.js";
import submit from "./pages/submit.js";
import { empty } from "./widgets.js";

const THEME = "rolecall.theme";
const PAGES = new Map([
  ["", overview],
  ["batches", batches],
  ["jobs", jobs],
  ["memory", memory],
  ["new", submit],
]);
const SECTIONS = [
  ["", "Overview"],
  ["batches", "Batches"],
  ["jobs", "Jobs"],
  ["memory", "Memory"],
];

const main = document.getElementById("main");
let page, place, refusal;

function missing(page) {
  page.title = "Not found";
  page.view = () =>
    empty("Not found", "The dashboard has no such page.", h("a.button", { href: "#/" }, "Overview"));
}

function go() {
  const [section = "", id] = route().parts;
  const wanted = token.get() && `${section}/${id}`;
  if (page && wanted === place) {
    page.moved();
    return page.draw();
  }
  if (page) main.focus();
  page?.leave();
  [page, place] = [new Page(main, turnAway), wanted];
  main.replaceChildren();
  scrollTo(0, 0);
  if (!token.get()) signIn(page, go, refusal);
  else if (["batches", "watches"].includes(section) && id) backlog(page, section, id);
  else if (section === "jobs" && id) job(page, id);
  else (PAGES.get(section) ?? missing)(page);
  drawBar(section === "watches" ? "batches" : section);
  page.draw();
  main.querySelector("[data-first]")?.focus();
}

function signOut() {
  refusal = null;
  token.forget();
  sessionStorage.clear();
  go();
}

function turnAway() {
  refusal = "The server no longer takes your token. It has been changed or revoked.";
  token.forget();
  go();
}

function drawBar(section) {
  const tool = (name, label, onclick) =>
    h("button.plain", { "aria-label": label, title: label, onclick }, icon(name));
  const link = ([name, label]) =>
    h(
      "a",
      { href: `#/${name}`, class: !name && "wide", "aria-current": name === section ? "page" : null },
      label,
    );
  draw(
    document.getElementById("bar"),
    h("button.skip", { onclick: () => main.focus() }, "Skip to the content"),
    h(
      "a.brand",
      { href: "#/", "aria-label": "Rolecall" },
      h("img", { src: "/static/mark.svg", alt: "" }),
      h("span", "Rolecall"),
    ),
    h("nav", { "aria-label": "Sections" }, token.get() && SECTIONS.map(link)),
    tool("theme", "Switch between light and dark", switchTheme),
    token.get() && tool("leave", "Sign out", signOut),
    token.get() &&
      h("a.button.primary", { href: "#/new", "aria-label": "New job" }, icon("plus"), h("span", "New job")),
  );
}

/** Switching back to the system's own theme follows the system again. */
function switchTheme() {
  if (localStorage.getItem(THEME)) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

function onKey(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) return event.target.form?.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select"))
    return;
  if (event.key !== "n" && event.key !== "/") return;
  event.preventDefault();
  const search = () => main.querySelector("input[type=search]");
  if (event.key === "n" || !search()) {
    history.pushState(null, "", event.key === "n" ? "#/new" : "#/jobs");
    go();
  }
  search()?.focus();
}

const linked = new URLSearchParams(location.search).get("token");
if (linked) {
  history.replaceState(null, "", `/${location.hash}`);
  await token.adopt(linked).catch((failure) => {
    const isWrong = failure.status === 401;
    refusal = isWrong ? "The token in this link is wrong, or is no longer valid." : failure.message;
  });
}
addEventListener("hashchange", go);
addEventListener("keydown", onKey);
// A browser cannot point at a wrong field that is folded away.
addEventListener("invalid", ({ target }) => unfoldTo(target), { capture: true });
watchConnection(document.getElementById("offline"));
applyTheme();
go();
