//! What the scripts in `tools` share, on a machine where nothing has been downloaded yet.

use std::path::Path;
use std::process::Command;

use crate::common::{fail, succeed};

/// Runs `script` after `tools/common.sh`, with everything that it installs kept in `home`.
fn with_common(home: &Path, script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", &format!("set -e; source tools/common.sh; {script}")]).current_dir(env!("CARGO_MANIFEST_DIR"));
    command.env("CARGO_HOME", home.join("cargo")).env("JETLENS_TOOLS", home);
    command
}

/// Asks for two families of headers, with a `cargo` whose download holds only the folders in `offered`.
fn headers(home: &Path, offered: &str) -> Command {
    let script = r#"
        cargo() { for one in $OFFERED; do mkdir -p "$CARGO_HOME/registry/src/index/${3/@/-}/TensorRT-Headers/$one"; done; }
        folders=$(headers 10 11); echo "$folders""#;
    let mut command = with_common(home, script);
    command.env("OFFERED", offered);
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

#[test]
fn an_install_that_fails_halfway_is_done_again_and_a_whole_one_is_not() {
    let home = tempfile::tempdir().unwrap();
    let install = |middle_step: &str| {
        let steps = format!(r#"mkdir "$tools/kit"; {middle_step}; touch "$tools/kit/last""#);
        with_common(home.path(), &format!("steps() {{ {steps}; }}; once kit steps"))
    };
    let last = home.path().join("kit/last");
    fail(&mut install("false"), 1);
    assert!(!last.exists());
    succeed(&mut install("true"));
    assert!(last.exists());
    succeed(&mut install("false"));
}

#[test]
fn a_failed_download_of_qemu_stops_the_virtual_board_and_is_tried_again() {
    for verb in ["run", "prove"] {
        let home = tempfile::tempdir().unwrap();
        let offline = "dpkg-query() { echo installed; }; apt-get() { return 100; }; export -f dpkg-query apt-get";
        fail(&mut with_common(home.path(), &format!(r#"{offline}; tools/virtual-board {verb} "$tools""#)), 100);
        assert!(home.path().join("qemu").is_dir());
        assert!(!home.path().join("qemu/.made-by").exists());
    }
}
