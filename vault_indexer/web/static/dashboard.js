// The server renders every page. This adds searching as one types, two keys, and the late parts of a page.
const TYPING_PAUSE_MS = 120;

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
  let timer, request;
  form.q.selectionStart = form.q.value.length;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    request?.abort();
    timer = setTimeout(() => {
      const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
      history.replaceState(null, "", `?${query}`);
      request = new AbortController();
      load(document.getElementById("results"), `?${query}&part`, request.signal);
    }, TYPING_PAUSE_MS);
  });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const box = document.getElementById("q");
  const stops = [box, ...document.querySelectorAll("#results .place")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    if (!box) return document.querySelector("header nav a").click();
    box.focus();
    box.select();
  } else if (step && stops.includes(event.target)) {
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  }
}

document.addEventListener("keydown", onKey);
document.querySelectorAll("#search").forEach(searchAsOneTypes);
for (const place of document.querySelectorAll("[data-load]")) load(place, place.dataset.load);
for (const box of document.querySelectorAll("[data-centred]")) box.scrollLeft = (box.scrollWidth - box.clientWidth) / 2;
for (const link of document.querySelectorAll("[data-back]")) {
  link.addEventListener("click", (event) => {
    if (!document.referrer) return;
    event.preventDefault();
    history.back();
  });
}
