//! The server: who gets in, what it tells, and what viewers cost.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use jetlens::camera::read_picture;
use jetlens::limits::{MAX_HTTP_CONNECTIONS, MAX_HTTP_REQUEST_BYTES};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::client::{Service, send};
use crate::common::succeed;
use crate::demo_in;
use crate::rig::wait_until;

pub const TOKEN: &str = "0123456789abcdef";
const SMALL: &str = "--camera=size=320x180,source=synthetic";

fn wait_for_results(service: &Service, more: f64) {
    let least = service.metric("jetlens_results_total") + more;
    wait_until("results come", || service.metric("jetlens_results_total") >= least);
}

#[test]
fn a_bare_port_is_local_read_only_and_closed_to_foreign_hosts() {
    let folder = tempfile::tempdir().unwrap();
    let mut service = Service::start(demo_in(&folder).args([SMALL, "--http-host=cam.example.org"]));
    assert!(service.address.starts_with("127.0.0.1:"));
    wait_for_results(&service, 1.0);
    let status = |request: &str, host: &str| send(&service.address, request, &format!("Host: {host}\r\n"), "").status;
    for path in ["GET /", "GET /healthz", "GET /metrics", "GET /state.json", "GET /cameras/0.jpg"] {
        assert_eq!(["localhost:1", "cam.example.org", "example.org"].map(|host| status(path, host)), [200, 200, 403]);
    }
    assert_eq!(send(&service.address, "GET /", "", "").status, 403);
    assert_eq!(
        ["POST /", "GET /cameras/1.jpg", "GET /../Cargo.toml"].map(|line| status(line, "localhost")),
        [405, 404, 404]
    );
    assert_eq!(service.get_with("/", &format!("Cookie: {}", "x".repeat(MAX_HTTP_REQUEST_BYTES))).status, 431);
    assert!(service.get("/").head.contains("content-security-policy: default-src 'none'"));
    service.process.signal(Signal::TERM);
    assert!(service.process.wait().success());
}

#[test]
fn a_token_guards_every_path() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("http-token"), format!("\u{feff}{TOKEN}\r\n")).unwrap();
    let service = Service::start(demo_in(&folder).arg(SMALL).env("CREDENTIALS_DIRECTORY", folder.path()));
    wait_until("it is healthy", || {
        service.get_with("/healthz", &format!("Authorization: Bearer {TOKEN}")).status == 200
    });
    let basic = |pair: &str| format!("Basic {}", BASE64_STANDARD.encode(pair));
    for path in ["/", "/page.js", "/healthz", "/metrics", "/state.json", "/cameras/0.jpg"] {
        let status = |value: String| service.get_with(path, &format!("Authorization: {value}")).status;
        assert_eq!([format!("Bearer {TOKEN}"), basic(&format!("anyone:{TOKEN}"))].map(status), [200; 2]);
        assert_eq!([format!("Bearer {TOKEN}0"), "Bearer ".into(), basic(&format!("{TOKEN}:"))].map(status), [401; 3]);
        assert!(service.get(path).head.contains("www-authenticate: basic"));
    }
}

#[test]
fn pictures_are_made_only_on_demand_and_stalled_viewers_hold_up_nobody() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(demo_in(&folder).arg("--camera=size=320x180,rotation=90,source=synthetic"));
    wait_for_results(&service, 5.0);
    assert_eq!(service.metric("jetlens_pictures_total"), 0.0);
    std::fs::write(folder.path().join("shot.jpg"), service.get("/cameras/0.jpg").body).unwrap();
    let layout = read_picture(&folder.path().join("shot.jpg")).unwrap().layout;
    assert_eq!((layout.width, layout.height), (180, 320));
    wait_for_results(&service, 5.0);
    assert_eq!(service.metric("jetlens_pictures_total"), 1.0);

    let stall = |index: usize| {
        let mut stream = TcpStream::connect(&service.address).unwrap();
        let request = ["GET /cameras/0.jpg HTTP/1.1\r\nHost: localhost\r\n\r\n", "GET /cam"][index % 2];
        stream.write_all(request.as_bytes()).map(|()| stream).unwrap()
    };
    let _stalled: Vec<_> = (0..3 * MAX_HTTP_CONNECTIONS).map(stall).collect();
    assert_eq!(service.get("/cameras/0.jpg").status, 200);
    wait_for_results(&service, 5.0);
}

#[test]
fn an_offline_camera_fails_the_health_check() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(demo_in(&folder).args([SMALL, "--camera=name=yard,source=/dev/video99"]));
    wait_until("the other camera is up", || service.metric(r#"jetlens_camera_up{camera="cam0"}"#) == 1.0);
    let health = service.get("/healthz");
    assert_eq!((health.status, health.text()), (503, "camera yard is offline\n"));
    assert_eq!(service.metric(r#"jetlens_camera_up{camera="yard"}"#), 0.0);
}

#[test]
fn a_file_that_has_ended_is_down_and_no_fault() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("one.y4m"), b"YUV4MPEG2 W2 H2 F30:1 C420\nFRAME\nyyyyuv").unwrap();
    let service = Service::start(demo_in(&folder).args([SMALL, "--camera=name=clip,source=one.y4m"]));
    let up = |camera| service.metric(&format!(r#"jetlens_camera_up{{camera="{camera}"}}"#));
    wait_until("only the live camera is up", || [up("cam0"), up("clip")] == [1.0, 0.0]);
    assert_eq!(service.get("/healthz").status, 200);
}

#[test]
#[ignore = "needs prometheus-client"]
fn prometheus_reads_the_metrics_whatever_the_names() {
    const PARSE: &str = "import json, sys; from prometheus_client.parser import text_string_to_metric_families as read
print(json.dumps({s.name: [f.type, s.labels, s.value] for f in read(sys.argv[1]) for s in f.samples}))";
    let (folder, name) = (tempfile::tempdir().unwrap(), r#"a"} 1 \n ü\"#);
    let zone = format!("--zone=name='{name}', points=[[0,0], [1,0], [1,1], [0,1]]");
    let service = Service::start(demo_in(&folder).args([SMALL, &zone, "--line=name='l', points=[[0,0], [1,1]]"]));
    wait_for_results(&service, 3.0);
    let parsed = succeed(Command::new("python3").args(["-c", PARSE, service.get("/metrics").text()])).stdout;
    let metrics: Value = serde_json::from_slice(&parsed).unwrap();
    assert_eq!(metrics["jetlens_zone_occupancy"][1], json!({"camera": "cam0", "zone": name}));
    assert_eq!(metrics["jetlens_line_crossings_total"][0], "counter");
    for positive in ["jetlens_zone_occupancy", "jetlens_results_total", "jetlens_stage_seconds_total"] {
        assert!(metrics[positive][2].as_f64() > Some(0.0), "{metrics}");
    }
}
