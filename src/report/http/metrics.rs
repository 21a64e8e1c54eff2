//! Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Subject;
use super::state::CameraState;
use crate::report::lock;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A key of the health message, its metric, the factor to that one's base unit, and its help.
const HEALTH: [(&str, &str, f64, &str); 2] = [
    ("temperature_c", "temperature_celsius", 1.0, "The board's temperature"),
    ("memory_mb", "memory_bytes", 1e6, "Resident memory"),
];

/// Each family's lines, which must stand together.
#[derive(Default)]
struct Families(BTreeMap<&'static str, String>);

impl Families {
    fn add(&mut self, name: &'static str, help: &str, labels: &[(&str, &str)], value: f64) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let heading = || format!("# HELP jetlens_{name} {help}.\n# TYPE jetlens_{name} {kind}\n");
        let quote = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<_> = labels.iter().map(|(key, text)| format!("{key}=\"{}\"", quote(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        _ = writeln!(self.0.entry(name).or_insert_with(heading), "jetlens_{name}{labels} {value}");
    }

    fn add_camera(&mut self, state: &CameraState) {
        let (camera, progress) = (("camera", state.name), &state.progress);
        for (name, help, value) in [
            ("camera_up", "Whether the camera works", (state.online && !state.progress.ended).into()),
            ("camera_paused", "Whether a command has paused the camera", state.paused.into()),
            ("results_total", "Frames analysed", progress.results),
            ("frames_dropped_total", "Frames skipped or displaced by newer ones", progress.frames_dropped),
            ("candidates_dropped_total", "Candidates that found no room", progress.candidates_dropped),
            ("pictures_total", "Pictures drawn for viewers", state.pictures),
        ] {
            self.add(name, help, &[camera], value as f64);
        }
        self.add("latency_seconds_total", "Time from capture to result", &[camera], progress.latency_us as f64 / 1e6);
        for &(stage, time_ns) in &progress.stages_ns {
            self.add("stage_seconds_total", "Time in each stage", &[camera, ("stage", stage)], time_ns as f64 / 1e9);
        }
        for &(zone, occupancy) in &state.zones {
            self.add("zone_occupancy", "Objects in the zone", &[camera, ("zone", zone)], occupancy.into());
        }
        for &(line, totals) in &state.lines {
            for (direction, total) in ["in", "out"].into_iter().zip(totals) {
                let labels = [camera, ("line", line), ("direction", direction)];
                self.add("line_crossings_total", "Objects that crossed the line", &labels, total as f64);
            }
        }
    }
}

pub fn render(subject: &Subject) -> String {
    let (mut families, state, counters) = (Families::default(), subject.state(), subject.hub.counters());
    let about = [("version", env!("CARGO_PKG_VERSION")), ("name", &subject.name), ("engine", &subject.engine)];
    families.add("info", "What is running", &about, 1.0);
    families.add("uptime_seconds", "Time since the start", &[], state.uptime_ms as f64 / 1e3);
    state.cameras.iter().for_each(|camera| families.add_camera(camera));
    for (name, help, by_link) in [
        ("link_results_dropped_total", "Results that a link left out", counters.results_dropped),
        ("link_events_dropped_total", "Events that a link lost", counters.events_dropped),
    ] {
        by_link.into_iter().for_each(|(link, dropped)| families.add(name, help, &[("link", link)], dropped as f64));
    }
    families.add("events_waiting", "Events that the broker has yet to confirm", &[], counters.events_waiting as f64);
    for (key, name, factor, help) in HEALTH {
        if let Some(value) = lock(&subject.hub.health).get(key).and_then(|value| value.as_f64()) {
            families.add(name, help, &[], value * factor);
        }
    }
    families.0.into_values().collect()
}
