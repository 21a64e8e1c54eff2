// Labels and names only ever reach the page as textContent.

import { Editor } from "./editor.js";

const STATE_INTERVAL_MS = 400;
// Rates and means are taken over at least this many states and results.
const WINDOW_STATES = 6;
const WINDOW_RESULTS = 2;
const MOST_STATES = 300;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function get(path) {
  // Without the user and password that the page's address may hold, which fetch refuses.
  const address = new URL(path, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(15000) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response;
}

function span(className, text = "", style = {}) {
  const element = Object.assign(document.createElement("span"), { className, textContent: text });
  Object.assign(element.style, style);
  return element;
}

function row(...cells) {
  const item = document.createElement("li");
  item.append(...cells);
  return item;
}

const rounded = (value) => value.toFixed(value < 100 ? 1 : 0);
const duration = (ns) => (ns < 1e6 ? `${rounded(ns / 1e3)} µs` : `${rounded(ns / 1e6)} ms`);

class Camera {
  constructor(index, name) {
    this.root = document.getElementById("camera").content.firstElementChild.cloneNode(true);
    this.name = name;
    this.part(".name").textContent = name;
    this.editor = new Editor(this.root, name);
    this.history = [];
    document.querySelector("main").append(this.root);
    new IntersectionObserver((entries) => (this.isInSight = entries.at(-1).isIntersecting)).observe(this.root);
    this.watch(index);
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  // Asks for the next picture only when it has shown the last, and only while someone can see it.
  async watch(index) {
    for (;;) {
      if (document.hidden || !this.isInSight || !this.root.classList.contains("live")) {
        await sleep(100);
        continue;
      }
      try {
        this.showPicture(await createImageBitmap(await (await get(`cameras/${index}.jpg`)).blob()));
      } catch {
        await sleep(500);
      }
    }
  }

  showPicture(bitmap) {
    const canvas = this.part(".picture");
    [canvas.width, canvas.height] = [bitmap.width, bitmap.height];
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    this.part(".stage").style.maxWidth = `${(85 * bitmap.width) / bitmap.height}vh`;
    bitmap.close();
  }

  showStatus(status) {
    this.part(".status").textContent = status;
    this.root.classList.toggle("live", status === "live");
  }

  show(state, uptimeMs) {
    this.showStatus(state.ended ? "ended" : !state.online ? "offline" : state.paused ? "paused" : "live");
    this.part(".dropped").textContent = state.frames_dropped.toLocaleString("en", { notation: "compact" });
    this.part(".counts").replaceChildren(
      ...state.counts.map(({ class_id, label, count, colour }) =>
        row(span("mark", "", { background: `rgb(${colour})` }), span("label", label || `class ${class_id}`), span("number", count)),
      ),
    );
    const count = (number, unit) => [span("number", number), span("unit", unit)];
    this.part(".places").replaceChildren(
      ...state.zones.map(([name, inside]) => row(span("mark zone"), span("label", name), ...count(inside, "inside"))),
      ...state.lines.map(([name, [inward, outward]]) =>
        row(span("mark line"), span("label", name), ...count(inward, "in"), ...count(outward, "out")),
      ),
    );
    this.editor.taken = { zone: state.zones.map(([name]) => name), line: state.lines.map(([name]) => name) };
    this.showTimes({ ...state, uptimeMs });
  }

  showTimes(now) {
    const history = this.history;
    history.push(now);
    const hasEnough = () => history.length > WINDOW_STATES && now.results - history[1].results >= WINDOW_RESULTS;
    while (hasEnough() || history.length > MOST_STATES) history.shift();
    const [before] = history;
    const results = now.results - before.results;
    if (before === now) return;
    this.part(".rate").textContent = rounded((1000 * results) / (now.uptimeMs - before.uptimeMs));
    if (results === 0) return;
    this.part(".latency").textContent = rounded((now.latency_us - before.latency_us) / results / 1000);
    const stages = now.stages_ns.map(([name, ns], index) => [name, (ns - before.stages_ns[index][1]) / results]);
    const totalNs = stages.reduce((sum, [, ns]) => sum + ns, 0);
    this.part(".stages").replaceChildren(
      ...stages.map(([name, ns]) => {
        const track = span("track");
        track.append(span("share", "", { width: `${(100 * ns) / totalNs}%` }));
        return row(span("label", name), track, span("time", duration(ns)));
      }),
    );
  }
}

let cameras = [];
let uptimeMs = 0;

function show(state) {
  if (cameras.length === 0) cameras = state.cameras.map(({ name }, index) => new Camera(index, name));
  const names = (list) => JSON.stringify(list.map((camera) => camera.name));
  // After a restart with other cameras the page starts again. With the same ones it keeps what is being drawn.
  if (names(cameras) !== names(state.cameras)) return location.reload();
  if (state.uptime_ms < uptimeMs) cameras.forEach((camera) => (camera.history = []));
  uptimeMs = state.uptime_ms;
  document.title = `${state.name} · jetlens`;
  document.getElementById("device").textContent = state.name;
  document.getElementById("engine").textContent = state.engine;
  cameras.forEach((camera, index) => camera.show(state.cameras[index], uptimeMs));
}

for (;;) {
  if (!document.hidden) {
    const state = await get("state.json").then((response) => response.json()).catch(() => null);
    if (state) show(state);
    else cameras.forEach((camera) => camera.showStatus("no connection"));
  }
  await sleep(STATE_INTERVAL_MS);
}
