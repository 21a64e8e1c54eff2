//! What the scripts in `tools` share, on a machine where nothing has been downloaded yet.

use std::path::Path;
use std::process::Command;

use crate::common::{fail, succeed};

/// Asks for two families of headers, with a `cargo` whose download holds only the folders in `offered`.
fn headers(home: &Path, offered: &str) -> Command {
    let script = r#"set -e; source tools/common.sh
        cargo() { for one in $OFFERED; do mkdir -p "$CARGO_HOME/registry/src/index/${3/@/-}/TensorRT-Headers/$one"; done; }
        folders=$(headers 10 11); echo "$folders""#;
    let mut command = Command::new("bash");
    command.args(["-c", script]).current_dir(env!("CARGO_MANIFEST_DIR")).env("OFFERED", offered);
    command.env("CARGO_HOME", home.join("cargo")).env("JETLENS_TOOLS", home);
    command
}

#[test]
fn the_first_download_gives_every_familys_headers() {
    let home = tempfile::tempdir().unwrap();
    let output = succeed(&mut headers(home.path(), "TRT-Enterprise-10.16 TRT-Enterprise-11.4"));
    let folders: Vec<_> = std::env::split_paths(str::from_utf8(&output.stdout).unwrap().trim()).collect();
    assert_eq!(folders, ["headers-10", "headers-11"].map(|name| home.path().join(name)));
    assert!(folders.iter().all(|folder| folder.is_dir()));
}

#[test]
fn a_family_without_headers_is_an_error() {
    let home = tempfile::tempdir().unwrap();
    assert!(fail(&mut headers(home.path(), "TRT-Enterprise-11.4"), 1).contains("headers of TensorRT 10"));
}
