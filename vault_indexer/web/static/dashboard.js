// The server renders every page. This adds searching as one types, the project switch, drafts, two keys, and the
// late parts of a page.
const TYPING_PAUSE_MS = 120;
const DRAFT_PAUSE_MS = 400;
// Resolves when the hits on the page are those of what has been typed.
let searched = Promise.resolve();

async function load(place, url, signal) {
  try {
    const reply = await fetch(url, { signal });
    const text = await reply.text();
    if (reply.ok) place.innerHTML = text;
    else place.textContent = new DOMParser().parseFromString(text, "text/html").querySelector("main, body").textContent;
  } catch (error) {
    if (error.name !== "AbortError") place.textContent = "The dashboard has stopped. Run `vault dashboard` again.";
  }
}

function searchAsOneTypes(form) {
  let request, asked;
  const typed = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  form.q.selectionStart = form.q.value.length;
  async function search({ signal }) {
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    if (signal.aborted) return;
    history.replaceState(null, "", `?${typed()}`);
    await load(document.getElementById("results"), `?${typed()}&part`, signal);
    watchTheEnd();
  }
  // Enter searches in place too, since loading the page anew would drop the focus.
  for (const name of ["input", "submit"]) {
    form.addEventListener(name, (event) => {
      event.preventDefault();
      if (asked === String(typed())) return;
      asked = String(typed());
      request?.abort();
      if (event.target.matches("[data-reloads]")) location.search = typed();
      else searched = search((request = new AbortController()));
    });
  }
  // The way back then leads to the hit or the event that was opened.
  document.getElementById("results").addEventListener("click", (event) => {
    const card = event.target.closest("a") && event.target.closest("li.card, .event");
    const place = card?.querySelector(".place");
    if (card) history.replaceState(null, "", `${card.dataset.page ?? location.search}#${place?.id ?? ""}`);
  });
}

// The link to earlier days is followed in place when it comes near. If that fails, it is still a link.
const nearTheEnd = new IntersectionObserver(
  (changes) => changes.filter((each) => each.isIntersecting).forEach((each) => showEarlier(each.target)),
  { rootMargin: "600px" },
);

async function showEarlier(link) {
  nearTheEnd.unobserve(link);
  const reply = await fetch(`${link.href}&part=earlier`).catch(() => {});
  if (!reply?.ok) return;
  const page = document.createElement("template");
  page.innerHTML = await reply.text();
  if (!link.isConnected) return;
  const lastDay = [...document.querySelectorAll("[data-day]")].at(-1)?.dataset.day;
  page.content.querySelector(`[data-day="${lastDay}"]`)?.remove();
  link.replaceWith(page.content);
  watchTheEnd();
}

function watchTheEnd() {
  document.querySelectorAll(".earlier").forEach((link) => nearTheEnd.observe(link));
}

// A part inside closed details waits until they are opened.
function loadWhenShown(place) {
  const details = place.closest("details:not([open])");
  if (details) details.addEventListener("toggle", () => load(place, place.dataset.load), { once: true });
  else load(place, place.dataset.load);
}

function switchProject(form) {
  form.addEventListener("change", () => {
    const query = new URLSearchParams(location.search);
    query.set("project", form.project.value);
    for (const name of ["done", "skip", "folder"]) query.delete(name);
    // The fragment gives the switch its focus back.
    location.assign(`?${query}#switch`);
  });
  // After Back, a browser would show the later choice over the earlier page.
  addEventListener("pageshow", () => form.reset());
}

// The server keeps the draft, since a browser's own storage would be open to whatever uses this port next.
function keepDrafts(form) {
  const box = form.text;
  let timer, kept = box.value, isLeaving = false, sending = Promise.resolve();
  async function send() {
    const text = box.value;
    const reply = await fetch(form.dataset.draft, { method: "POST", body: new URLSearchParams(new FormData(form)) }).catch(() => {});
    if (reply?.ok) {
      form.draft.value = await reply.text();
      kept = text;
    } else {
      const problem = document.getElementById("problem");
      const advice = text === kept ? "Its start page lists this draft." : "Copy this text first: its last changes are only here.";
      problem.textContent = `Not saved: the dashboard has stopped. Run \`vault dashboard\`, and open its new address. ${advice}`;
      problem.hidden = false;
    }
    return reply?.ok;
  }
  function keep() {
    clearTimeout(timer);
    return (sending = sending.then(send));
  }
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(keep, DRAFT_PAUSE_MS);
  });
  form.addEventListener("submit", async (event) => {
    if (isLeaving) return;
    event.preventDefault();
    if (!(await keep()) || isLeaving) return;
    isLeaving = true;
    form.requestSubmit(event.submitter);
  });
  addEventListener("pageshow", () => (isLeaving = false));
  // Another tab may have discarded the draft that this one still shows.
  document.addEventListener("visibilitychange", () => document.hidden || isLeaving || keep());
  addEventListener("beforeunload", (event) => {
    if (isLeaving || box.value === kept) return;
    keep();
    event.preventDefault();
  });
  const text = box.value, before = text.split("\n").slice(0, Math.max(form.dataset.line - 1, 0)).join("\n");
  if (!before) return;
  // Only the height of the text above tells where a wrapped line is.
  box.value = before;
  const top = box.scrollHeight > box.clientHeight ? box.scrollHeight - box.clientHeight / 2 : 0;
  box.value = text;
  box.setSelectionRange(before.length + 1, before.length + 1);
  box.scrollTop = top;
}

async function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const box = document.getElementById("q");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    if (!box) return document.querySelector("header nav a").click();
    box.focus();
    box.select();
  } else if (step && event.target.matches("#q, #results .place")) {
    event.preventDefault();
    await searched;
    const stops = [box, ...document.querySelectorAll("#results .place")];
    stops[stops.indexOf(event.target) + step]?.focus();
  }
}

document.addEventListener("keydown", onKey);
addEventListener("pageshow", () => document.querySelector(`.place[id="${CSS.escape(location.hash.slice(1))}"]`)?.focus());
document.querySelectorAll("#search").forEach(searchAsOneTypes);
document.querySelectorAll("#project").forEach(switchProject);
document.querySelectorAll("#editor").forEach(keepDrafts);
document.querySelectorAll("[data-load]").forEach(loadWhenShown);
watchTheEnd();
for (const box of document.querySelectorAll("[data-centred]")) box.scrollLeft = (box.scrollWidth - box.clientWidth) / 2;
for (const link of document.querySelectorAll("[data-back]")) {
  link.addEventListener("click", (event) => {
    if (!document.referrer) return;
    event.preventDefault();
    history.back();
  });
}
